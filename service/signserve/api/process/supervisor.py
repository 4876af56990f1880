"""Starts the server's processes, and replaces any that ends or stalls.

uvicorn's own supervisor cannot be used, since it cannot start the server class that balances connections.
"""

import logging
import signal
import socket
import time
from collections.abc import Callable, Sequence

from prometheus_client.multiprocess import mark_process_dead

from signserve.api.process.child import POLL_S, Child
from signserve.errors import SetupError

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAILED_START_S, _EXIT_GRACE_S = 5, 3

# Gets a worker's number, whether it is the first, which answers probes as it loads, and the GPU process's socket.
type StartWorker = Callable[[int, bool, socket.socket | None], Child]
type StartGpu = Callable[[], tuple[Child, socket.socket]]


class Supervisor:
    """Keeps the workers running until SIGINT or SIGTERM, and the GPU process if they have one."""

    def __init__(self, start_worker: StartWorker, count: int, start_gpu: StartGpu | None) -> None:
        self._start_worker = start_worker
        self._count = count
        self._start_gpu = start_gpu
        self._workers: list[Child] = []
        self._gpu: Child | None = None
        self._link: socket.socket | None = None
        self._stopping = False
        self._not_before_s = 0.0

    def run(self) -> None:
        """Supervise until a signal comes, or raise if the GPU process or the first worker cannot start."""
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: setattr(self, "_stopping", True))
        self._start()
        while self._sleep():
            if self._gpu and not self._gpu.poll():
                log.error("Replacing the GPU process, and the workers with it: %s", self._gpu.failure)
                self.stop(0)
                self._start()
            self._replace_workers()

    def stop(self, drain_timeout_s: float) -> None:
        """Let the workers drain, and kill any process that takes too long."""
        _stop(self._workers, drain_timeout_s + _EXIT_GRACE_S)
        while self._workers:
            mark_process_dead(self._workers.pop().process.pid)
        if self._gpu and self._link:
            self._link.close()
            _stop([self._gpu], _EXIT_GRACE_S)

    def _start(self) -> None:
        if self._start_gpu:
            self._gpu, self._link = self._start_gpu()
            self._wait_until_warm(self._gpu)
        for number in range(self._count):
            if not self._stopping:
                self._workers.append(self._start_worker(number, number == 0, self._link))
                # The first is alone for a time, so that the download and the conversions are made once.
                if number == 0:
                    self._wait_until_warm(self._workers[0])

    def _wait_until_warm(self, child: Child) -> None:
        while not child.warm and self._sleep():
            for each in [child] if self._gpu in (None, child) else [self._gpu, child]:
                if each and not (each.poll() or self._stopping):
                    raise SetupError(each.failure)

    def _sleep(self) -> bool:
        """Wait for the next poll, and return whether to go on."""
        time.sleep(POLL_S)
        return not self._stopping

    def _replace_workers(self) -> None:
        for number, worker in enumerate(self._workers):
            if worker.poll() or self._stopping or time.monotonic() < self._not_before_s:
                continue
            log.error("Replacing worker %s: %s", worker.process.pid, worker.failure)
            mark_process_dead(worker.process.pid)
            self._workers[number] = self._start_worker(number, False, self._link)
            self._not_before_s = 0 if worker.warm else time.monotonic() + _PAUSE_AFTER_FAILED_START_S


def _stop(children: Sequence[Child], timeout_s: float) -> None:
    deadline_s = time.monotonic() + timeout_s
    for child in children:
        child.process.terminate()
    for child in children:
        child.process.join(max(0, deadline_s - time.monotonic()))
        child.process.kill()
