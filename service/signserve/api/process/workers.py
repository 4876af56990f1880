"""Opens the port and serves it: in this process, or in several workers that it supervises.

uvicorn's own supervisor cannot be used, since it cannot start the server class that balances connections.
"""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import time
from concurrent.futures import Future
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from prometheus_client.multiprocess import mark_process_dead

from signserve.api.observability.logs import log_as_json
from signserve.api.process.balancer import ABSENT, WorkerSlot, create_slots
from signserve.cache import unwritable_cache
from signserve.errors import SetupError, SignserveError
from signserve.runtime.devices import has_cuda_driver
from signserve.runtime.resources import limit_heaps, usable_cores, usable_memory
from signserve.settings import Settings

log = logging.getLogger(__name__)

# A fifth of a request holds the interpreter's lock, so the threads of more cores than this would wait on each other.
_CORES_PER_WORKER = 2
# Its networks, its uploads, and a large picture being decoded.
_BYTES_PER_WORKER = 1_000_000_000
_BACKLOG = 2048
_POLL_S, _PAUSE_AFTER_FAILED_START_S, _EXIT_GRACE_S = 0.1, 5, 3


def serve(settings: Settings) -> None:
    """Run the HTTP service until it is stopped."""
    shares = share_cores(settings, usable_cores(), usable_memory())
    limit_heaps(shares[0])
    log_as_json(settings.log_level)
    with _listen(settings) as listener:
        log.info("Listening on %s port %d with %d worker(s)", *listener.getsockname()[:2], len(shares))
        if len(shares) == 1:
            _serve_here(settings, listener, shares[0], None, None, is_first=True)
        else:
            _supervise(settings, listener, shares)


def share_cores(settings: Settings, cores: int, memory: float) -> list[int]:
    """Return how many cores each worker gets, which also decides the number of workers."""
    on_gpu = settings.device != "cpu" and has_cuda_driver()
    fitting = 1 if on_gpu else max(1, int(min(cores / _CORES_PER_WORKER, memory / _BYTES_PER_WORKER)))
    count = settings.workers or fitting
    return [max(1, cores // count + (number < cores % count)) for number in range(count)]


def _listen(settings: Settings) -> socket.socket:
    try:
        listener = socket.create_server(
            (settings.host, settings.port),
            family=socket.AF_INET6 if ":" in settings.host else socket.AF_INET,
            backlog=_BACKLOG,
            dualstack_ipv6=settings.host == "::",
        )
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot listen on {settings.host} port {settings.port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _serve_here(
    settings: Settings,
    listener: socket.socket,
    cores: int,
    slot: WorkerSlot | None,
    report: Connection | None,
    is_first: bool,
) -> None:
    """Serve in this process. The first worker answers probes while it loads; any other waits until it is warm."""
    # A supervisor has no use for FastAPI and the runtimes, or for the memory they take.
    from signserve.api.process.server import run_server
    from signserve.api.service import Service

    def report_success(started: Future[Any]) -> None:
        if report and not started.exception():
            report.send(None)

    service = Service(settings, cores)
    service.started.add_done_callback(report_success)
    if not is_first:
        service.start()
        service.started.result()
    run_server(listener, service, slot)


def _run_worker(
    settings: Settings, listener: socket.socket, cores: int, slot: WorkerSlot, report: Connection, is_first: bool
) -> None:
    limit_heaps(cores)
    log_as_json(settings.log_level)
    try:
        _serve_here(settings, listener, cores, slot, report, is_first)
    except SignserveError as error:
        report.send(str(error))
    except KeyboardInterrupt:
        pass
    finally:
        # A child of multiprocessing runs no exit handlers.
        logging.shutdown()


class _Worker:
    def __init__(
        self, settings: Settings, listener: socket.socket, cores: int, slot: WorkerSlot, is_first: bool = False
    ) -> None:
        slot.report(ABSENT)
        self.warm = False
        self.failure: str | None = None
        context = multiprocessing.get_context("spawn")
        self.reports, report = context.Pipe(duplex=False)
        self.process = context.Process(target=_run_worker, args=(settings, listener, cores, slot, report, is_first))
        self.process.start()
        report.close()

    def is_running(self) -> bool:
        """Read what the worker has reported, and return whether it is alive."""
        try:
            while self.reports.poll():
                self.failure = self.reports.recv()
                self.warm = self.warm or not self.failure
        except EOFError:
            self.process.join()
        return self.process.is_alive()


def _supervise(settings: Settings, listener: socket.socket, shares: list[int]) -> None:
    stopping: list[int] = []
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: stopping.append(number))
    try:
        settings.cache_dir.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=settings.cache_dir.absolute(), prefix=".workers-")
        slots = create_slots(Path(scratch.name, "connections"), len(shares))
    except OSError as error:
        raise unwritable_cache(error) from None
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = scratch.name

    def start(number: int, is_first: bool = False) -> _Worker:
        return _Worker(settings, listener, shares[number], slots[number], is_first)

    # Alone at first, so that the download and the conversions are made once.
    workers = [first := start(0, is_first=True)]
    try:
        while not (stopping or first.warm):
            wait([first.reports], timeout=_POLL_S)
            if not (first.is_running() or stopping):
                raise SetupError(first.failure or f"The first worker ended with status {first.process.exitcode}.")
        workers += [start(number) for number in range(1, len(shares)) if not stopping]
        not_before_s = 0.0
        while not stopping:
            time.sleep(_POLL_S)
            for number, worker in enumerate(workers):
                if worker.is_running() or stopping or time.monotonic() < not_before_s:
                    continue
                log.error("Replacing worker %s: %s", worker.process.pid, worker.failure or worker.process.exitcode)
                mark_process_dead(worker.process.pid, scratch.name)
                workers[number] = start(number)
                not_before_s = 0 if worker.warm else time.monotonic() + _PAUSE_AFTER_FAILED_START_S
    finally:
        listener.close()
        _stop(workers, settings.drain_timeout + _EXIT_GRACE_S)
        scratch.cleanup()


def _stop(workers: list[_Worker], timeout_s: float) -> None:
    deadline_s = time.monotonic() + timeout_s
    for worker in workers:
        worker.process.terminate()
    for worker in workers:
        worker.process.join(max(0, deadline_s - time.monotonic()))
        worker.process.kill()
