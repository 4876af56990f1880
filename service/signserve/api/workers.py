"""Opens the port and answers on it: in this process, or in several that it keeps alive."""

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

from signserve.api.accepting import ABSENT, Seat, empty_seats
from signserve.api.logs import log_as_json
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
_PAUSE_AFTER_FAILED_START_S = 5


def serve(settings: Settings) -> None:
    log_as_json(settings.log_level)
    shares = share_cores(settings, usable_cores(), usable_memory())
    with _listen(settings) as listener:
        log.info("Listening on %s port %d with %d worker(s)", *listener.getsockname()[:2], len(shares))
        if len(shares) == 1:
            _answer(settings, listener, shares[0])
        else:
            _supervise(settings, listener, shares)


def share_cores(settings: Settings, cores: int, memory: float) -> list[int]:
    """How many threads each worker gets."""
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


def _answer(
    settings: Settings,
    listener: socket.socket,
    cores: int,
    seat: Seat | None = None,
    report: Connection | None = None,
    leads: bool = True,
) -> None:
    """The worker that leads answers probes while it loads. Any other takes no connection until it is warm."""
    # A supervisor has no use for FastAPI and the runtimes, or for the memory they take.
    from signserve.api.server import answer_on
    from signserve.api.service import Service

    def report_success(started: Future[Any]) -> None:
        if report and not started.exception():
            report.send(None)

    limit_heaps(cores)
    service = Service(settings, cores)
    service.started.add_done_callback(report_success)
    if not leads:
        service.start()
        service.started.result()
    answer_on(listener, service, seat)


def _work(settings: Settings, listener: socket.socket, cores: int, seat: Seat, report: Connection, leads: bool) -> None:
    log_as_json(settings.log_level)
    try:
        _answer(settings, listener, cores, seat, report, leads)
    except SignserveError as error:
        report.send(str(error))
    except KeyboardInterrupt:
        pass
    finally:
        # A child of multiprocessing runs no exit handlers.
        logging.shutdown()


class _Worker:
    def __init__(
        self, settings: Settings, listener: socket.socket, cores: int, seat: Seat, leads: bool = False
    ) -> None:
        seat.report(ABSENT)
        self.warm = False
        self.failure: str | None = None
        context = multiprocessing.get_context("spawn")
        self.reports, report = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(settings, listener, cores, seat, report, leads))
        self.process.start()
        report.close()

    def is_running(self) -> bool:
        """Takes in what it has reported."""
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
        seats = empty_seats(Path(scratch.name, "connections"), len(shares))
    except OSError as error:
        raise unwritable_cache(error) from None
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = scratch.name

    def start(number: int, leads: bool = False) -> _Worker:
        return _Worker(settings, listener, shares[number], seats[number], leads)

    # Alone at first, so that the download and the conversions are made once.
    workers = [leader := start(0, leads=True)]
    try:
        while not (stopping or leader.warm):
            wait([leader.reports], timeout=0.2)
            if not (leader.is_running() or stopping):
                raise SetupError(leader.failure or f"The first worker ended with status {leader.process.exitcode}.")
        workers += [start(number) for number in range(1, len(shares)) if not stopping]
        not_before_s = 0.0
        while not stopping:
            time.sleep(0.1)
            for number, worker in enumerate(workers):
                if worker.is_running() or stopping or time.monotonic() < not_before_s:
                    continue
                log.error("Replacing worker %s: %s", worker.process.pid, worker.failure or worker.process.exitcode)
                mark_process_dead(worker.process.pid, scratch.name)
                workers[number] = start(number)
                not_before_s = 0 if worker.warm else time.monotonic() + _PAUSE_AFTER_FAILED_START_S
    finally:
        listener.close()
        _stop(workers, settings.drain_timeout + 3)
        scratch.cleanup()


def _stop(workers: list[_Worker], patience_s: float) -> None:
    deadline_s = time.monotonic() + patience_s
    for worker in workers:
        worker.process.terminate()
    for worker in workers:
        worker.process.join(max(0, deadline_s - time.monotonic()))
        worker.process.kill()
