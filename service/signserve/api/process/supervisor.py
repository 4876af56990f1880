"""Starts the server's processes, and replaces any that ends or stalls.

uvicorn's own supervisor cannot be used, since it cannot start the server class that balances connections.
"""

import logging
import signal
import time
from collections.abc import Callable, Sequence

from prometheus_client.multiprocess import mark_process_dead

from signserve.api.process.child import POLL_S, Child
from signserve.errors import SetupError

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAILED_START_S, _EXIT_GRACE_S = 5, 3


class Supervisor:
    """Keeps the workers running until SIGINT or SIGTERM.

    `start_worker` is given a worker's number, and whether that worker is the first, which answers probes as it loads.
    """

    def __init__(self, start_worker: Callable[[int, bool], Child], count: int) -> None:
        self._start_worker = start_worker
        self._count = count
        self._workers: list[Child] = []
        self._stopping = False
        self._not_before_s = 0.0

    def run(self) -> None:
        """Supervise until a signal comes, or raise if the first worker cannot start."""
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: setattr(self, "_stopping", True))
        # Alone at first, so that the download and the conversions are made once.
        self._workers.append(first := self._start_worker(0, True))
        while not first.warm and self._sleep():
            if not first.poll():
                raise SetupError(first.failure)
        self._workers += [self._start_worker(number, False) for number in range(1, self._count) if not self._stopping]
        while self._sleep():
            for number, worker in enumerate(self._workers):
                if self._must_replace(worker, "worker"):
                    mark_process_dead(worker.process.pid)
                    self._workers[number] = self._start_worker(number, False)

    def stop(self, drain_timeout_s: float) -> None:
        """Let the workers drain, and kill any that takes too long."""
        _stop(self._workers, drain_timeout_s + _EXIT_GRACE_S)

    def _sleep(self) -> bool:
        """Wait for the next poll, and return whether to go on."""
        time.sleep(POLL_S)
        return not self._stopping

    def _must_replace(self, child: Child, role: str) -> bool:
        if child.poll() or self._stopping or time.monotonic() < self._not_before_s:
            return False
        log.error("Replacing %s %s: %s", role, child.process.pid, child.failure)
        self._not_before_s = 0 if child.warm else time.monotonic() + _PAUSE_AFTER_FAILED_START_S
        return True


def _stop(children: Sequence[Child], timeout_s: float) -> None:
    deadline_s = time.monotonic() + timeout_s
    for child in children:
        child.process.terminate()
    for child in children:
        child.process.join(max(0, deadline_s - time.monotonic()))
        child.process.kill()
