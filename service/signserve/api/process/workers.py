"""Opens the port and serves it: in this process, or in several supervised workers."""

import logging
import socket
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from signserve.api.observability.logs import log_as_json
from signserve.api.observability.metrics_folder import shared_metrics_folder
from signserve.api.process.balancer import ABSENT, WorkerSlot, create_slots
from signserve.api.process.child import POLL_S, Child, Reporter
from signserve.api.process.gpu import start_gpu_process, with_device_chosen
from signserve.api.process.supervisor import Supervisor
from signserve.errors import SetupError
from signserve.runtime.devices import HAS_GPU_PROCESS, use_gpu_process
from signserve.runtime.resources import limit_heaps, usable_cores, usable_memory
from signserve.settings import Settings

log = logging.getLogger(__name__)

# A fifth of a request holds the interpreter's lock, so the threads of more cores than this would wait on each other.
_CORES_PER_WORKER = 2
# Its networks, its uploads, and a large picture being decoded.
_BYTES_PER_WORKER = 1_000_000_000
# On a GPU most of a request holds that lock, so each core gets a worker. More would only wait for the GPU process.
_MAX_GPU_WORKERS = 16
# Torch, and CUDA's libraries.
_BYTES_OF_GPU_PROCESS = 3_000_000_000
_BACKLOG = 2048


def serve(settings: Settings) -> None:
    """Run the HTTP service until it is stopped."""
    settings = with_device_chosen(settings)
    shares = share_cores(settings, usable_cores(), usable_memory())
    limit_heaps(shares[0])
    log_as_json(settings.log_level)
    with _listen(settings) as listener:
        log.info("Listening on %s port %d with %d worker(s)", *listener.getsockname()[:2], len(shares))
        if len(shares) == 1:
            _serve_alone(settings, listener, shares[0])
        else:
            _supervise(settings, listener, shares)


def share_cores(settings: Settings, cores: int, memory: float) -> list[int]:
    """Return how many cores each worker gets, which also decides the number of workers."""
    if not settings.device.startswith("cuda"):
        fitting = min(cores / _CORES_PER_WORKER, memory / _BYTES_PER_WORKER)
    elif HAS_GPU_PROCESS:
        # That process takes one core.
        fitting = min(cores - 1, (memory - _BYTES_OF_GPU_PROCESS) / _BYTES_PER_WORKER, _MAX_GPU_WORKERS)
    else:
        fitting = 1
    count = settings.workers or max(1, int(fitting))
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


def _serve_alone(settings: Settings, listener: socket.socket, cores: int) -> None:
    # A supervisor has no use for FastAPI and the runtimes, or for the memory they take.
    from signserve.api.process.server import run_server
    from signserve.api.service import Service

    run_server(listener, Service(settings, cores))


def _serve_as_worker(
    settings: Settings,
    listener: socket.socket,
    cores: int,
    slot: WorkerSlot,
    is_first: bool,
    gpu: socket.socket | None,
    reporter: Reporter,
) -> None:
    """Serve as one worker of several. The first answers probes while it loads; any other waits until it is warm."""
    from signserve.api.process.server import run_server
    from signserve.api.service import Service

    def report_success(started: Future[Any]) -> None:
        if not started.exception():
            reporter.warm()

    if gpu:
        use_gpu_process(gpu)
    service = Service(settings, cores)
    service.started.add_done_callback(report_success)
    if not is_first:
        service.start()
        while wait([service.started], POLL_S).not_done:
            reporter.beat()
        service.started.result()
    run_server(listener, service, slot, reporter.beat)


def _supervise(settings: Settings, listener: socket.socket, shares: list[int]) -> None:
    slots = create_slots(len(shares))

    def start_worker(number: int, is_first: bool, gpu: socket.socket | None) -> Child:
        slots[number].report(ABSENT)
        target = partial(_serve_as_worker, settings, listener, shares[number], slots[number], is_first, gpu)
        return Child(target, shares[number], settings.log_level)

    shares_gpu = settings.device != "cpu" and HAS_GPU_PROCESS
    supervisor = Supervisor(start_worker, len(shares), partial(start_gpu_process, settings) if shares_gpu else None)
    with shared_metrics_folder(settings.cache_dir):
        try:
            supervisor.run()
        finally:
            listener.close()
            supervisor.stop(settings.drain_timeout)
