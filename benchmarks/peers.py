"""The two servers that the benchmarks compare. Linux only."""

import os
import sys

from tests.processes import MEDIAPIPE_PYTHON


def pinned_servers() -> dict[str, tuple[list[object], str]]:
    """Each one's command and the path that says it is up. They get the last core, and this process the first."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    pinned = ["taskset", "--cpu-list", cores[-1]]
    return {
        "signserve": ([*pinned, sys.executable, "-m", "signserve", "serve", "--device", "cpu"], "/readyz"),
        "stock": ([*pinned, MEDIAPIPE_PYTHON, "-m", "benchmarks.stock_server"], "/openapi.json"),
    }
