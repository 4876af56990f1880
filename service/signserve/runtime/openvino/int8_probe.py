"""Finds out whether this processor should be given 8-bit networks."""

import platform
from typing import Any

import numpy as np

from signserve.runtime.openvino.quiet_openvino import ov

_CHANNELS = 32


def has_exact_int8(core: Any) -> bool:
    """Return whether this processor computes 8-bit convolutions correctly.

    Without VNNI, x86 adds 8-bit products in 16 bits, and they overflow. OpenVINO claims int8 either way, so this runs a
    small convolution to find out.
    """
    # Elsewhere the sums may be right, but they have not been shown to be quick.
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    ops = ov.opset13
    maps = ops.parameter([1, _CHANNELS, 4, 4], np.float32)
    kernel = ops.constant(np.full((_CHANNELS, _CHANNELS, 1, 1), 63, np.float32))
    sums = ops.convolution(_rounded(maps, 0, 255), _rounded(kernel, -127, 127), [1, 1], [0, 0], [0, 0], [1, 1])
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    answer = core.compile_model(ov.Model([sums], [maps]), "CPU", config)(np.full(maps.shape, 255, np.float32))
    return bool(np.allclose(answer[0], _CHANNELS * 255 * 63))


def _rounded(values: Any, lowest: int, highest: int) -> Any:
    low, high = np.float32(lowest), np.float32(highest)
    return ov.opset13.fake_quantize(values, low, high, low, high, highest - lowest + 1)
