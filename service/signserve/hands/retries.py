"""Other ways to show the palm network a picture in which it found no clear hand.

It misses hands that fill the picture, tiny ones, and dark or grey ones. Each look costs a pass of the
network, so some are only glances, and an ordinary frame with no trace of a hand gets none.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from signserve.hands.geometry import Square
from signserve.hands.hand import MAX_HANDS
from signserve.hands.palms import GLANCE_INPUT, PALM_INPUT
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Array

_DIM_HIGHLIGHT = 110
DARK_HIGHLIGHT = 80
_GREY_CHROMA = 4
_STEP_BACK = 2.4
# Smoothing a larger frame would take longer than following a hand.
_SMOOTHED_SIDE = 512
_LEVELS = np.arange(256)
# Shadow, mid-tone and highlight of lit skin, for each of red, green and blue.
_SKIN_RAMP = ((60, 205, 245), (35, 150, 240), (25, 120, 235))


class Look(NamedTuple):
    pixels: Pixels
    region: Square
    # Of the palm network's input.
    size: int = PALM_INPUT

    def glance(self) -> "Look":
        """At the same scale, but only the middle."""
        return Look(self.pixels, self.region._replace(side=self.region.side * GLANCE_INPUT / self.size), GLANCE_INPUT)


def second_looks(frame: Frame, traces: Iterable[Square]) -> Iterator[Look]:
    """`traces` are where the first look half saw a hand, best first."""
    whole, wide = Square.around(frame.pixels), Square.around(frame.pixels, _STEP_BACK)
    cropped, grey, likeliest = _looks_cropped(frame), _looks_grey(frame), list(islice(traces, MAX_HANDS))
    if frame.highlight() < _DIM_HIGHLIGHT:
        yield Look(brightened(frame), whole)
    for trace in likeliest:
        if trace.side < whole.side / 4:
            yield Look(frame.pixels, Square(trace.x, trace.y, whole.side / 2)).glance()
    if cropped or (likeliest and likeliest[0].side > whole.side / 3):
        look = Look(frame.pixels, wide)
        # In a camera's colour frame a glance finds as many hands. In these it loses some.
        yield look if cropped or grey else look.glance()
    if cropped or grey:
        yield Look(_skin_toned(frame), wide)


def legible(frame: Frame) -> Pixels:
    """The one form of a video's frame that is most likely to show its hands."""
    if _looks_grey(frame):
        # One channel is a third of the work to shrink and to smooth.
        grey = _smoothed(_small(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)))
        return np.asarray(cv2.applyColorMap(grey, _skin_tones(frame)), np.uint8)
    return brightened(Frame.of(_small(frame.pixels))) if frame.highlight() < DARK_HIGHLIGHT else frame.pixels


def _small(pixels: Array) -> Pixels:
    """By no more than half at a time, so that every pixel's noise is averaged in."""
    while (scale := max(_SMOOTHED_SIDE / max(pixels.shape), 0.5)) < 1:
        pixels = cv2.resize(pixels, [max(1, round(side * scale)) for side in pixels.shape[1::-1]])
    return pixels


def _looks_cropped(frame: Frame) -> bool:
    """Smaller or squarer than a camera's frame."""
    short, long = sorted((frame.width, frame.height))
    return long < 320 or long < 1.25 * short


def _looks_grey(frame: Frame) -> bool:
    red, green, blue = np.ascontiguousarray(frame.sample().T)
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(chroma.mean() < _GREY_CHROMA)


def brightened(frame: Frame) -> Pixels:
    return _mapped(frame, _table([_LEVELS * 230 / max(frame.highlight(), 8)] * 3))


def _skin_toned(frame: Frame) -> Pixels:
    return _mapped(frame, _skin_tones(frame))


def _skin_tones(frame: Frame) -> Pixels:
    low, high = frame.levels(0.01, 0.99)
    stretched = (_LEVELS - low) / max(high - low, 16)
    return _table([np.interp(stretched, (0, 0.55, 1), ramp) for ramp in _SKIN_RAMP])


def _table(channels: list[Array]) -> Pixels:
    return np.stack(channels, axis=1).clip(0, 255).astype(np.uint8)[:, None]


def _mapped(frame: Frame, table: Pixels) -> Pixels:
    return np.asarray(cv2.LUT(_smoothed(frame.pixels), table), np.uint8)


def _smoothed(pixels: Array) -> Array:
    """Raising the contrast would raise the sensor's noise with it."""
    return cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 450)
