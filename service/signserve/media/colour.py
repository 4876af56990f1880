"""Converts a video's frames to RGB, including those whose colour matrix FFmpeg's scaler refuses.

The code points are those of ITU-T H.273, and the formulas those of ITU-R BT.2020 and BT.2100. As in FFmpeg's own
conversions, the RGB keeps the clip's primaries and transfer function.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, ColorTrc, VideoReformatter
from numpy.typing import NDArray

from signserve.errors import UnsupportedMediaError
from signserve.media.frame import Pixels

type _Levels = NDArray[np.floating[Any]]

# RGB, BT.709, unspecified, FCC, two codes for BT.601, SMPTE 240M, and BT.2020 with non-constant luminance.
_SCALER_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_YCGCO, _CONSTANT_LUMINANCE, _ICTCP = 8, 10, 14
_UNREAD_MATRICES = {
    11: "SMPTE ST 2085",
    12: "chromaticity-derived",
    13: "chromaticity-derived",
    15: "IPT-C2",
    16: "YCgCo-Re",
    17: "YCgCo-Ro",
}

_YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], np.float32)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
# BT.2100 gives the matrices of the other direction, in 4096ths.
_LMS_TO_RGB, _PQ_ICTCP_TO_LMS, _HLG_ICTCP_TO_LMS = np.linalg.inv(
    np.array(
        [
            [[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]],
            [[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]],
            [[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]],
        ],
        np.float32,
    )
    / 4096
)

_SDR_ALPHA, _SDR_BETA, _SDR_SLOPE, _SDR_POWER = 1.0993, 0.0181, 4.5, 0.45
_PQ_M1, _PQ_M2, _PQ_C1, _PQ_C2, _PQ_C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
_HLG_A, _HLG_B, _HLG_C, _HLG_KNEE = 0.17883277, 0.28466892, 0.55991073, 0.5


def rgb_pixels(picture: av.VideoFrame, width: int, height: int, reformatter: VideoReformatter) -> Pixels:
    """Return a decoded frame as RGB pixels of this size."""
    matrix = picture.colorspace
    if matrix in _SCALER_MATRICES:
        return np.asarray(reformatter.reformat(picture, width, height, "rgb24", threads=1).to_ndarray(), np.uint8)
    if matrix in _UNREAD_MATRICES:
        raise UnsupportedMediaError(
            f"The clip uses the {_UNREAD_MATRICES[matrix]} colour matrix, which cannot be read. Export it as BT.709."
        )
    # Told that both sides have one matrix, the scaler only resizes the three planes and expands their range.
    same = Colorspace.DEFAULT
    if matrix not in _CONVERSIONS:
        # A reserved code says no more than none does.
        return np.asarray(reformatter.reformat(picture, width, height, "rgb24", same, threads=1).to_ndarray(), np.uint8)
    planes = reformatter.reformat(
        picture, width, height, "yuv444p16le", same, same, dst_color_range=ColorRange.JPEG, threads=1
    )
    levels = planes.to_ndarray().astype(np.float32) / np.iinfo(np.uint16).max
    levels[..., 1:] -= 0.5
    return np.asarray(np.rint(255 * _CONVERSIONS[matrix](levels, picture.color_trc).clip(0, 1)), np.uint8)


def _from_ycgco(levels: _Levels, _transfer: int) -> _Levels:
    return levels @ _YCGCO_TO_RGB.T


def _from_constant_luminance(levels: _Levels, transfer: int) -> _Levels:
    curve = _HDR_CURVES.get(transfer, _SDR)
    luma, differences = levels[..., :1], levels[..., 1:]
    green_weight, blue_red_weights = _BT2020_LUMINANCE[1], _BT2020_LUMINANCE[::-2]
    # Each side of zero has its own scale, which stretches it to a half.
    reach = np.where(differences < 0, curve.encode(1 - blue_red_weights), 1 - curve.encode(blue_red_weights))
    blue_red = luma + 2 * reach * differences
    green = (curve.light(luma[..., 0]) - curve.light(blue_red) @ blue_red_weights) / green_weight
    return np.dstack([blue_red[..., 1], curve.signal(green), blue_red[..., 0]])


def _from_ictcp(levels: _Levels, transfer: int) -> _Levels:
    curve, to_lms = (_HLG, _HLG_ICTCP_TO_LMS) if transfer == ColorTrc.ARIB_STD_B67 else (_PQ, _PQ_ICTCP_TO_LMS)
    return curve.signal(curve.light(levels @ to_lms.T) @ _LMS_TO_RGB.T)


class _Curve(NamedTuple):
    """A transfer function and its inverse, on levels from 0 to 1."""

    encode: Callable[[_Levels], _Levels]
    decode: Callable[[_Levels], _Levels]

    def signal(self, light: _Levels) -> _Levels:
        """Return the signal for linear light, which compression may have pushed out of range."""
        return self.encode(light.clip(0, 1))

    def light(self, signal: _Levels) -> _Levels:
        """Return the linear light for a signal, which compression may have pushed out of range."""
        return self.decode(signal.clip(0, 1))


def _sdr_signal(light: _Levels) -> _Levels:
    return np.where(light < _SDR_BETA, _SDR_SLOPE * light, _SDR_ALPHA * (light**_SDR_POWER - 1) + 1)


def _sdr_light(signal: _Levels) -> _Levels:
    curved = ((signal - 1) / _SDR_ALPHA + 1) ** (1 / _SDR_POWER)
    return np.where(signal < _SDR_SLOPE * _SDR_BETA, signal / _SDR_SLOPE, curved)


def _pq_signal(light: _Levels) -> _Levels:
    power = light**_PQ_M1
    return np.asarray(((_PQ_C1 + _PQ_C2 * power) / (1 + _PQ_C3 * power)) ** _PQ_M2)


def _pq_light(signal: _Levels) -> _Levels:
    root = signal ** (1 / _PQ_M2)
    return np.asarray(((root - _PQ_C1).clip(0) / (_PQ_C2 - _PQ_C3 * root)) ** (1 / _PQ_M1))


def _hlg_signal(light: _Levels) -> _Levels:
    root = np.sqrt(3 * light)
    return np.where(root < _HLG_KNEE, root, _HLG_A * np.log((12 * light).clip(1) - _HLG_B) + _HLG_C)


def _hlg_light(signal: _Levels) -> _Levels:
    return np.where(signal < _HLG_KNEE, signal**2 / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12)


_SDR, _PQ, _HLG = _Curve(_sdr_signal, _sdr_light), _Curve(_pq_signal, _pq_light), _Curve(_hlg_signal, _hlg_light)
_HDR_CURVES: dict[int, _Curve] = {ColorTrc.SMPTE2084: _PQ, ColorTrc.ARIB_STD_B67: _HLG}
_CONVERSIONS: dict[int, Callable[[_Levels, int], _Levels]] = {
    _YCGCO: _from_ycgco,
    _CONSTANT_LUMINANCE: _from_constant_luminance,
    _ICTCP: _from_ictcp,
}
