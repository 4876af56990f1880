"""Balances new connections among the workers. `benchmarks/ablation.py` measures what that gains.

Left to the kernel, the idlest worker accepts a whole burst of connections, and keeps them while the others idle.
"""

import asyncio
import logging
import mmap
import socket
from array import array
from collections.abc import Callable, Sized
from functools import cache
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)

# The count of a worker that takes no connections.
ABSENT = 2**31 - 1
# Then it accepts all the same, so that a stuck worker holds no client up.
_HEAD_START_S = 0.003
_PAUSE_AFTER_ERROR_S = 0.1


class WorkerSlot(NamedTuple):
    """One worker's entry in a shared file that holds how many connections each has open."""

    file: Path
    number: int

    def report(self, connections: int) -> None:
        """Record this worker's number of connections."""
        _counts(self.file)[self.number] = connections

    def fewest(self) -> int:
        """Return the smallest number of connections that any worker has."""
        return min(_counts(self.file))


def create_slots(file: Path, workers: int) -> list[WorkerSlot]:
    """Create the shared file, and return each worker's slot in it."""
    file.write_bytes(array("i", [ABSENT] * workers))
    return [WorkerSlot(file, number) for number in range(workers)]


@cache
def _counts(file: Path) -> memoryview:
    with file.open("r+b") as opened:
        return memoryview(mmap.mmap(opened.fileno(), 0)).cast("i")


async def accept_balanced(
    listener: socket.socket, slot: WorkerSlot, connections: Sized, new_protocol: Callable[[], asyncio.Protocol]
) -> None:
    """Accept connections until cancelled, giving a head start to any worker that has fewer."""
    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    while True:
        slot.report(len(connections))
        await _readable(listener)
        if len(connections) > slot.fewest():
            await asyncio.sleep(_HEAD_START_S)
        try:
            connection, _ = listener.accept()
            await loop.connect_accepted_socket(new_protocol, connection)
        except (BlockingIOError, ConnectionError):
            continue
        except OSError as error:
            log.error("A connection could not be accepted: %s", error)
            await asyncio.sleep(_PAUSE_AFTER_ERROR_S)


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor := listener.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
