"""Chooses the runtime for a `--device`."""

import ctypes
import os
import sys
from pathlib import Path

from signserve.errors import SetupError
from signserve.runtime.interface import BatchObserver, Runtime


def open_runtime(device: str, cache_dir: Path, on_batch: BatchObserver = lambda size: None) -> Runtime:
    # Each branch imports its own backend: a CPU start must not pay for torch, nor a GPU for OpenVINO.
    if device != "cpu":
        index = int(device.partition(":")[2] or 0)
        gpus = _count_gpus()
        if index < gpus:
            from signserve.runtime.cuda import CudaRuntime

            return CudaRuntime(index, on_batch)
        if device != "auto":
            raise SetupError(
                f"--device {device} was asked for, but torch finds {gpus} CUDA GPUs. "
                "Check the NVIDIA driver and that torch is a CUDA build, or use --device cpu."
            )
    from signserve.runtime.cpu import CpuRuntime

    return CpuRuntime(cache_dir / "openvino", _count_cores(), on_batch)


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _count_gpus() -> int:
    try:
        # Without the driver there is no GPU, and no need to spend seconds importing torch to hear it.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
