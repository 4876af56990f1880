"""Frames: the upright RGB pictures that every later stage works on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.uint8]

_SAMPLE_SIDE = 32


class Orientation(NamedTuple):
    """One of the eight rotations and reflections of a picture. The flips come after the transposing."""

    transposed: bool = False
    flipped_across: bool = False
    flipped_down: bool = False


_CLOCKWISE = (
    Orientation(),
    Orientation(True, True, False),
    Orientation(False, True, True),
    Orientation(True, False, True),
)


@dataclass(frozen=True, slots=True)
class Picture:
    """The size of a picture, which is all that is known of it when a client sends only landmarks."""

    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Frame(Picture):
    """A picture with its pixels.

    `width` and `height` are the original picture's. `pixels` may hold it at a smaller scale.
    """

    pixels: Pixels

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        """Return a frame of these pixels, at their own size."""
        return cls(pixels.shape[1], pixels.shape[0], pixels)

    def rotated(self, degrees_clockwise: int) -> "Frame":
        """Return this frame rotated by a multiple of 90 degrees."""
        return self.oriented(_CLOCKWISE[degrees_clockwise // 90 % 4])

    def oriented(self, orientation: Orientation) -> "Frame":
        """Return this frame transposed and flipped as `orientation` says."""
        # OpenCV does this ten times as fast as NumPy.
        width, height = (self.height, self.width) if orientation.transposed else (self.width, self.height)
        pixels = cv2.transpose(self.pixels) if orientation.transposed else self.pixels
        pixels = cv2.flip(pixels, 1) if orientation.flipped_across else pixels
        pixels = cv2.flip(pixels, 0) if orientation.flipped_down else pixels
        return Frame(width, height, np.asarray(pixels, np.uint8))

    def shrunk(self, side: int) -> "Frame":
        """Return this frame with its pixels reduced to at most `side` on the long side."""
        rows, columns, _ = self.pixels.shape
        scale = side / max(rows, columns)
        if scale >= 1:
            return self
        size = max(1, round(columns * scale)), max(1, round(rows * scale))
        return Frame(self.width, self.height, smoothly_resized(self.pixels, *size))

    def sample(self) -> Pixels:
        """Return a sparse grid of the pixels, which is enough to judge the light and the colour."""
        rows, columns, _ = self.pixels.shape
        return self.pixels[:: max(1, rows // _SAMPLE_SIDE), :: max(1, columns // _SAMPLE_SIDE)]

    def levels(self, *shares: float) -> list[int]:
        """Return the levels that these shares of the picture stay under."""
        ordered = np.sort(self.sample(), axis=None, kind="stable")
        return [int(ordered[int(share * (len(ordered) - 1))]) for share in shares]


def thumbnail(picture: Picture, side: int) -> Picture:
    """Return a copy of a picture that is cheap to keep: at most `side` pixels long, or with no pixels for 0."""
    return picture.shrunk(side) if side and isinstance(picture, Frame) else Picture(picture.width, picture.height)


def smoothly_resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize pixels without aliasing.

    It renders at twice the size and then halves, which takes a fraction of INTER_AREA's usual time.
    """
    doubled = cv2.resize(pixels, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
