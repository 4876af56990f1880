"""Square regions of a picture, and the overlap of boxes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from signserve.media.frame import Pixels
from signserve.runtime import Array

# The server runs one request on each core; OpenCV's own threads would only compete with them.
cv2.setNumThreads(1)


class Square(NamedTuple):
    """A centre and a side in pixels, turned clockwise by `angle` radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def around(cls, pixels: Pixels, zoom_out: float = 1.0) -> "Square":
        height, width, _ = pixels.shape
        return cls(width / 2, height / 2, max(width, height) * zoom_out)

    def to_picture(self, size: int) -> Array:
        """The 2×3 map from a `size`-pixel rendering of the square back to the picture."""
        cos, sin = (turn(self.angle) * self.side / size for turn in (math.cos, math.sin))
        half = size / 2
        return np.array([[cos, -sin, self.x - (cos - sin) * half], [sin, cos, self.y - (sin + cos) * half]], np.float32)

    def render(self, pixels: Pixels, size: int, replicate: bool = True) -> Pixels:
        """Samples as MediaPipe does, without smoothing, since its networks expect that."""
        rendered = cv2.warpAffine(
            pixels,
            self.to_picture(size),
            (size, size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE if replicate else cv2.BORDER_CONSTANT,
        )
        return np.asarray(rendered, np.uint8)

    def project(self, points: Array, size: int) -> Array:
        """Points of a `size`-pixel rendering, in the picture's pixels."""
        matrix = self.to_picture(size)
        projected: Array = points @ matrix[:, :2].T + matrix[:, 2]
        return projected


def overlap(box: Array, others: Array) -> Array:
    """Intersection over union of x0, y0, x1, y1 boxes."""
    shared = np.maximum(np.minimum(box[2:], others[..., 2:]) - np.maximum(box[:2], others[..., :2]), 0)
    intersection = shared.prod(axis=-1)
    areas = (box[2:] - box[:2]).prod() + (others[..., 2:] - others[..., :2]).prod(axis=-1)
    ratio: Array = intersection / np.maximum(areas - intersection, 1e-9)
    return ratio
