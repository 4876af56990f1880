"""An upright RGB picture, the form every later stage works on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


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
    def of(cls, pixels: Pixels) -> "Frame":
        return cls(pixels.shape[1], pixels.shape[0], pixels)

    def rotated(self, degrees_clockwise: int) -> "Frame":
        turns = degrees_clockwise // 90 % 4
        if not turns:
            return self
        width, height = (self.height, self.width) if turns % 2 else (self.width, self.height)
        return Frame(width, height, np.ascontiguousarray(np.rot90(self.pixels, -turns)))

    def sample(self) -> Pixels:
        """About 32×32 pixels spread over the picture: enough to judge its light and colour."""
        rows, columns, _ = self.pixels.shape
        return self.pixels[:: max(1, rows // 32), :: max(1, columns // 32)]

    def highlight(self) -> int:
        """The level, out of 255, that all but the brightest 2% of the picture stay under."""
        levels = self.sample().ravel()
        rank = int(0.98 * (len(levels) - 1))
        return int(np.partition(levels, rank)[rank])
