"""The server's GPU process: whether there is to be one, and how it starts."""

import logging
import multiprocessing
import signal
import socket
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from signserve.api.observability.logs import log_as_json
from signserve.api.process.child import Child, Reporter
from signserve.runtime import devices
from signserve.runtime.cuda.channel import socket_pair
from signserve.settings import Settings


def with_device_chosen(settings: Settings) -> Settings:
    """Return the settings with `auto` replaced by `cpu` or `cuda`, on which the number of workers depends."""
    if settings.device != "auto" or settings.workers == 1:
        return settings
    found = False
    if devices.has_cuda_driver():
        # In a process of its own, or the supervisor would keep torch and some of the GPU's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found = pool.submit(_finds_gpu, settings.log_level).result()
    return settings.model_copy(update={"device": "cuda" if found else "cpu"})


def _finds_gpu(log_level: str) -> bool:
    log_as_json(log_level)
    try:
        return bool(devices.find_gpu("auto"))
    finally:
        logging.shutdown()


def start_gpu_process(settings: Settings) -> tuple[Child, socket.socket]:
    """Start the process, and return it with the socket that the workers need. It ends when all have closed that."""
    ours, theirs = socket_pair()
    with theirs:
        return Child(partial(_serve, settings.device, theirs), 2, settings.log_level), ours


def _serve(device: str, link: socket.socket, reporter: Reporter) -> None:
    import resource

    # A signal to the whole group must not end it while the workers drain.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    # It has two descriptors for each thread of each worker.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    gpu = devices.find_gpu(device)

    from signserve.runtime.cuda.device import open_device
    from signserve.runtime.cuda.server import GpuServer

    server = GpuServer(open_device(str(gpu)), link)
    reporter.warm()
    server.run(reporter.beat)
