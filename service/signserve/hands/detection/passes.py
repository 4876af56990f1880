"""Other ways to show the palm network a picture in which it found no clear hand.

The network misses hands that fill the picture, tiny ones, and dark or grey ones. Each retry costs a run of the network,
so some are at a low resolution, and an ordinary frame with no candidate gets none.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from signserve.hands.detection.palms import LOW_RESOLUTION_INPUT, PALM_INPUT
from signserve.hands.geometry import Square
from signserve.hands.hand import MAX_HANDS
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Array

# Levels out of 255. A frame whose highlights are lower is dim, or dark; brightening lifts them to the third.
_DIM_HIGHLIGHT, DARK_HIGHLIGHT, _BRIGHT_HIGHLIGHT = 110, 80, 230
# These bound the gain on a frame that is almost black, or almost flat.
_MIN_HIGHLIGHT, _MIN_CONTRAST = 8, 16
# A frame is grey if its channels differ by fewer levels than this, on average.
_GREY_CHROMA = 4
# A candidate's crop, as a share of the picture, for which to zoom in or out.
_TINY_HAND, _HUGE_HAND = 1 / 4, 1 / 3
_ZOOM_OUT = 2.4
_MIN_CAMERA_SIDE, _MIN_CAMERA_ASPECT = 320, 1.25
# The blur's standard deviation is one pixel for every so many of the frame's long side.
_PIXELS_PER_BLUR = 450
# Smoothing a larger frame would take longer than following a hand.
_SMOOTHED_SIDE = 512
_LEVELS = np.arange(256)
# Shadow, mid-tone and highlight of lit skin, for each of red, green and blue.
_SKIN_RAMP = ((60, 205, 245), (35, 150, 240), (25, 120, 235))


class DetectionPass(NamedTuple):
    """One run of the palm network: which form of the picture it sees, which region, and at what size."""

    pixels: Pixels
    region: Square
    # Of the palm network's input.
    size: int = PALM_INPUT

    def cropped_to_centre(self) -> "DetectionPass":
        """Return this pass cropped to its centre, so that the smaller network sees it at the same scale."""
        return DetectionPass(
            self.pixels,
            self.region._replace(side=self.region.side * LOW_RESOLUTION_INPUT / self.size),
            LOW_RESOLUTION_INPUT,
        )


def retry_passes(frame: Frame, candidates: Iterable[Square]) -> Iterator[DetectionPass]:
    """Yield the passes that suit this frame, in the order to try them.

    `candidates` are where the first pass faintly saw a hand, best first.
    """
    whole, wide = Square.around(frame.pixels), Square.around(frame.pixels, _ZOOM_OUT)
    cropped, grey, likeliest = _looks_cropped(frame), _looks_grey(frame), list(islice(candidates, MAX_HANDS))
    if frame.highlight() < _DIM_HIGHLIGHT:
        yield DetectionPass(brightened(frame), whole)
    for candidate in likeliest:
        if candidate.side < _TINY_HAND * whole.side:
            yield DetectionPass(frame.pixels, Square(candidate.x, candidate.y, whole.side / 2)).cropped_to_centre()
    if cropped or (likeliest and likeliest[0].side > _HUGE_HAND * whole.side):
        zoomed_out = DetectionPass(frame.pixels, wide)
        # In a camera's colour frame the smaller network finds as many hands. In the others it loses some.
        yield zoomed_out if cropped or grey else zoomed_out.cropped_to_centre()
    if cropped or grey:
        yield DetectionPass(_skin_toned(frame), wide)


def enhanced(frame: Frame) -> Pixels:
    """Return the form of a video's frame that is most likely to show its hands: tinted, brightened or as it is."""
    if _looks_grey(frame):
        # One channel is a third of the work to shrink and to smooth.
        grey = _smoothed(_small(cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)))
        return np.asarray(cv2.applyColorMap(grey, _skin_tones(frame)), np.uint8)
    return brightened(Frame.of(_small(frame.pixels))) if frame.highlight() < DARK_HIGHLIGHT else frame.pixels


def _small(pixels: Array) -> Pixels:
    """Shrink pixels by no more than half at a time, so that every pixel's noise is averaged in."""
    while (scale := max(_SMOOTHED_SIDE / max(pixels.shape), 0.5)) < 1:
        pixels = cv2.resize(pixels, [max(1, round(side * scale)) for side in pixels.shape[1::-1]])
    return pixels


def _looks_cropped(frame: Frame) -> bool:
    """Return whether a frame is smaller or squarer than a camera's."""
    short, long = sorted((frame.width, frame.height))
    return long < _MIN_CAMERA_SIDE or long < _MIN_CAMERA_ASPECT * short


def _looks_grey(frame: Frame) -> bool:
    red, green, blue = np.ascontiguousarray(frame.sample().T)
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(chroma.mean() < _GREY_CHROMA)


def brightened(frame: Frame) -> Pixels:
    """Return a frame's pixels, smoothed and raised to a normal brightness."""
    return _mapped(frame, _table([_LEVELS * _BRIGHT_HIGHLIGHT / max(frame.highlight(), _MIN_HIGHLIGHT)] * 3))


def _skin_toned(frame: Frame) -> Pixels:
    return _mapped(frame, _skin_tones(frame))


def _skin_tones(frame: Frame) -> Pixels:
    low, high = frame.levels(0.01, 0.99)
    stretched = (_LEVELS - low) / max(high - low, _MIN_CONTRAST)
    return _table([np.interp(stretched, (0, 0.55, 1), ramp) for ramp in _SKIN_RAMP])


def _table(channels: list[Array]) -> Pixels:
    return np.stack(channels, axis=1).clip(0, 255).astype(np.uint8)[:, None]


def _mapped(frame: Frame, table: Pixels) -> Pixels:
    return np.asarray(cv2.LUT(_smoothed(frame.pixels), table), np.uint8)


def _smoothed(pixels: Array) -> Array:
    """Blur pixels a little, since raising their contrast would raise the sensor's noise with it."""
    return cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / _PIXELS_PER_BLUR)
