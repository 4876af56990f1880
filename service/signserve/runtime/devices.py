"""Chooses the runtime for a `--device`."""

import ctypes
import sys
from pathlib import Path

from signserve.errors import SetupError
from signserve.runtime.interface import BatchObserver, Runtime
from signserve.runtime.resources import usable_cores


def open_runtime(
    device: str, cache_dir: Path, on_batch: BatchObserver = lambda size: None, cores: int | None = None
) -> Runtime:
    """Return the runtime for `auto`, `cpu`, `cuda` or `cuda:N`.

    `on_batch` is told the size of each batch that runs. `cores` limits a CPU runtime's threads.
    """
    # Each branch imports its own backend: a CPU start must not pay for torch, nor a GPU for OpenVINO.
    if device != "cpu":
        index = int(device.partition(":")[2] or 0)
        gpus = _count_gpus()
        if index < gpus:
            from signserve.runtime.cuda.runtime import CudaRuntime

            return CudaRuntime(index, on_batch)
        if device != "auto":
            raise SetupError(
                f"--device {device} was asked for, but torch finds {gpus} CUDA GPUs. "
                "Check the NVIDIA driver and that torch is a CUDA build, or use --device cpu."
            )
    from signserve.runtime.openvino.runtime import CpuRuntime

    return CpuRuntime(cache_dir / "openvino", cores or usable_cores(), on_batch)


def has_cuda_driver() -> bool:
    """Return whether NVIDIA's driver is installed, without importing torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _count_gpus() -> int:
    # Without the driver there is no GPU, and no need to spend seconds importing torch to hear it.
    if not has_cuda_driver():
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
