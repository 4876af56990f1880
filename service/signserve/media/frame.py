"""An upright RGB picture, the form every later stage works on."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.uint8]


class Turn(NamedTuple):
    """One of the eight ways to lay a picture down. The flips come after the transposing."""

    transposed: bool = False
    flipped_across: bool = False
    flipped_down: bool = False


_CLOCKWISE = (Turn(), Turn(True, True, False), Turn(False, True, True), Turn(True, False, True))


@dataclass(frozen=True, slots=True)
class Picture:
    """All that is known of a picture whose sender uploaded only its landmarks."""

    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Frame(Picture):
    """`width` and `height` are the picture's own; `pixels` may hold it at a smaller scale."""

    pixels: Pixels

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        return cls(pixels.shape[1], pixels.shape[0], pixels)

    def rotated(self, degrees_clockwise: int) -> "Frame":
        return self.turned(_CLOCKWISE[degrees_clockwise // 90 % 4])

    def turned(self, turn: Turn) -> "Frame":
        # OpenCV does this ten times as fast as NumPy.
        width, height = (self.height, self.width) if turn.transposed else (self.width, self.height)
        pixels = cv2.transpose(self.pixels) if turn.transposed else self.pixels
        pixels = cv2.flip(pixels, 1) if turn.flipped_across else pixels
        pixels = cv2.flip(pixels, 0) if turn.flipped_down else pixels
        return Frame(width, height, np.asarray(pixels, np.uint8))

    def shrunk(self, side: int) -> "Frame":
        """The same picture, held at no more than `side` pixels on its long side."""
        rows, columns, _ = self.pixels.shape
        scale = side / max(rows, columns)
        if scale >= 1:
            return self
        size = max(1, round(columns * scale)), max(1, round(rows * scale))
        return Frame(self.width, self.height, smoothly_resized(self.pixels, *size))

    def sample(self) -> Pixels:
        """About 32×32 pixels spread over the picture: enough to judge its light and colour."""
        rows, columns, _ = self.pixels.shape
        return self.pixels[:: max(1, rows // 32), :: max(1, columns // 32)]

    def highlight(self) -> int:
        """The level, out of 255, that all but the brightest 2% of the picture stay under."""
        return self.levels(0.98)[0]

    def levels(self, *shares: float) -> list[int]:
        """The levels that these shares of the picture stay under."""
        ordered = np.sort(self.sample(), axis=None, kind="stable")
        return [int(ordered[int(share * (len(ordered) - 1))]) for share in shares]


def thumbnail(picture: Picture, side: int) -> Picture:
    """With no pixels at all for a `side` of 0."""
    return picture.shrunk(side) if side and isinstance(picture, Frame) else Picture(picture.width, picture.height)


def smoothly_resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """Halving an oversized rendering smooths it, in a fraction of INTER_AREA's usual time."""
    doubled = cv2.resize(pixels, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
