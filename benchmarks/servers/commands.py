"""The servers that the benchmarks compare. Linux only."""

import os
import sys

from tests.support.processes import MEDIAPIPE_PYTHON

CORES = sorted(os.sched_getaffinity(0))


def servers(cores: list[int]) -> dict[str, tuple[list[object], str]]:
    """Each one's command, and the path that says it is up. The peers get a process for each core."""
    pinned, workers = ["taskset", "--cpu-list", ",".join(map(str, cores))], ["--workers", len(cores)]
    return {
        "signserve": ([*pinned, sys.executable, "-m", "signserve", "serve", "--device", "cpu"], "/readyz"),
        "stock": ([*pinned, MEDIAPIPE_PYTHON, "-m", "benchmarks.servers.stock", *workers], "/openapi.json"),
        "litserve": ([*pinned, MEDIAPIPE_PYTHON, "-m", "benchmarks.servers.litserve_peer", *workers], "/health"),
    }


def pinned_servers() -> dict[str, tuple[list[object], str]]:
    """They get the last core, and this process the first."""
    os.sched_setaffinity(0, CORES[:1])
    return servers(CORES[-1:])
