"""Square regions of a picture, and the overlap of boxes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from signserve.media.frame import Pixels
from signserve.runtime import Array

# The server runs one request on each core; OpenCV's own threads would only compete with them.
cv2.setNumThreads(1)

# x0, y0, x1, y1
type Box = tuple[float, float, float, float]


class Square(NamedTuple):
    """A square region of a picture: a centre and a side in pixels, rotated clockwise by `angle` radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    def raised(self, distance: float) -> "Square":
        """Return this square moved towards its own top."""
        return self._replace(x=self.x + distance * math.sin(self.angle), y=self.y - distance * math.cos(self.angle))

    def to_picture(self, size: int) -> Array:
        """Return the 2×3 affine map from a `size`-pixel rendering of this square back to the picture."""
        cos, sin = (turn(self.angle) * self.side / size for turn in (math.cos, math.sin))
        half = size / 2
        return np.array([[cos, -sin, self.x - (cos - sin) * half], [sin, cos, self.y - (sin + cos) * half]], np.float32)

    def render(self, pixels: Pixels, size: int, rows: int | None = None, replicate: bool = True) -> Pixels:
        """Return this region as a picture of `size` pixels, or only that picture's first `rows`.

        It samples without smoothing, as MediaPipe does, since the networks expect that. Outside the picture it repeats
        the edge, or is black if `replicate` is false.
        """
        rendered = cv2.warpAffine(
            pixels,
            self.to_picture(size),
            (size, rows or size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE if replicate else cv2.BORDER_CONSTANT,
        )
        return np.asarray(rendered, np.uint8)

    def project(self, points: Array, size: int) -> Array:
        """Map points of a `size`-pixel rendering to the picture's pixels."""
        matrix = self.to_picture(size)
        projected: Array = points @ matrix[:, :2].T + matrix[:, 2]
        return projected


def overlap(first: Box, second: Box) -> float:
    """Return the intersection over union of two boxes."""
    across = min(first[2], second[2]) - max(first[0], second[0])
    down = min(first[3], second[3]) - max(first[1], second[1])
    if across <= 0 or down <= 0:
        return 0.0
    areas = (first[2] - first[0]) * (first[3] - first[1]) + (second[2] - second[0]) * (second[3] - second[1])
    return across * down / (areas - across * down)
