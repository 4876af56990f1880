"""Chooses the runtime for a `--device`."""

import ctypes
import logging
import socket
import sys
from pathlib import Path

from signserve.errors import SetupError
from signserve.runtime.interface import BatchObserver, Runtime
from signserve.runtime.resources import usable_cores

log = logging.getLogger(__name__)

# Its sockets and its shared memory are Linux's.
HAS_GPU_PROCESS = sys.platform == "linux"

_gpu_process: socket.socket | None = None


def open_runtime(
    device: str, cache_dir: Path, on_batch: BatchObserver = lambda size: None, cores: int | None = None
) -> Runtime:
    """Return the runtime for `auto`, `cpu`, `cuda` or `cuda:N`.

    `on_batch` is told the size of each batch that runs. The threads are sized for `cores`, by default for all.
    """
    cores = cores or usable_cores()
    # Each branch imports its own backend: a CPU start must not pay for torch, nor a GPU for OpenVINO.
    if _gpu_process and device != "cpu":
        from signserve.runtime.cuda.client import ClientRuntime

        return ClientRuntime(f"cuda:{_index(device)}", _gpu_process, cores, on_batch)
    if gpu := find_gpu(device):
        from signserve.runtime.cuda.device import open_device
        from signserve.runtime.cuda.runtime import CudaRuntime

        return CudaRuntime(open_device(gpu), cores, on_batch)
    from signserve.runtime.openvino.runtime import CpuRuntime

    return CpuRuntime(cache_dir / "openvino", cores, on_batch)


def use_gpu_process(link: socket.socket) -> None:
    """Leave the GPU to the process at the other end of this socket, for as long as this process lives."""
    global _gpu_process
    _gpu_process = link


def find_gpu(device: str) -> str | None:
    """Return torch's name for the GPU that a `--device` means, or None for the CPU.

    If that GPU cannot be used, `auto` logs why and means the CPU, and `cuda` raises.
    """
    if device == "cpu" or (device == "auto" and not has_cuda_driver()):
        return None
    if not (reason := _why_unusable(_index(device))):
        return f"cuda:{_index(device)}"
    if device != "auto":
        raise SetupError(f"--device {device} was asked for, but {reason.rstrip('.')}. Mend that, or use --device cpu.")
    log.warning("Using the CPU. NVIDIA's driver is installed, but %s", reason)
    return None


def has_cuda_driver() -> bool:
    """Return whether NVIDIA's driver is installed, without importing torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _index(device: str) -> int:
    return int(device.partition(":")[2] or 0)


def _why_unusable(index: int) -> str | None:
    # Without the driver there is no GPU, and no need to spend seconds importing torch to hear it.
    if not has_cuda_driver():
        return "torch finds 0 CUDA GPUs, since NVIDIA's driver is not installed."
    from signserve.runtime.cuda.probe import why_unusable

    return why_unusable(index)
