"""The cores and memory that this process may really use, which in a container are not the machine's."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_M_ARENA_MAX = -8


def usable_cores(root: Path = Path("/")) -> int:
    """Return the number of cores that the CPU affinity and the cgroup's quota leave."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _control_groups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # No limit is written as `max`, or as -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                cores = min(cores, max(1, round(quota / period))) if quota > 0 else cores
    return cores


def usable_memory(root: Path = Path("/")) -> float:
    """Return the bytes of memory that the machine and the cgroup's limit leave."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    for folder in _control_groups(root, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                memory = min(memory, int((folder / name).read_text()))
    return memory


def limit_heaps(count: int) -> None:
    """Limit the number of glibc's malloc arenas. Call it before any thread starts, since a thread keeps its own.

    By default each thread gets an arena, which stays at its largest size. Threads that share cores can share arenas
    too.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, count)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folder of this process's cgroup and of each above it, since any of them may set a limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                inner = Path(group.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / each for each in (inner, *inner.parents))
