"""A hand found in a picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from signserve.hands.geometry import Box
from signserve.media.frame import Picture
from signserve.runtime import Array

MAX_HANDS = 2

# Landmark indices from the wrist along each digit, thumb first.
DIGITS = ((0, 1, 2, 3, 4), (0, 5, 6, 7, 8), (0, 9, 10, 11, 12), (0, 13, 14, 15, 16), (0, 17, 18, 19, 20))
_PALM = [0, 5, 9, 13, 17]


@dataclass(frozen=True)
class Hand:
    """One hand's 21 landmarks, with the detector's confidence and the handedness."""

    # 21×3 in MediaPipe's order: x and y as fractions of the picture, z on x's scale.
    landmarks: Array
    score: float
    # As it looks in an unmirrored picture. None for a client's landmarks that did not say.
    is_right: bool | None

    def points(self, width: float, height: float) -> Array:
        """Return the landmarks in the pixels of a picture of this size."""
        return self.landmarks * np.array([width, height, width], np.float32)

    @cached_property
    def box(self) -> Box:
        """The landmarks' bounding box, in fractions of the picture. It may reach outside the picture."""
        xs, ys, _ = self.landmarks.T.tolist()
        return min(xs), min(ys), max(xs), max(ys)

    def size(self, picture: Picture) -> float:
        """Return the longer side of the bounding box, in the picture's pixels."""
        x0, y0, x1, y1 = self.box
        return max((x1 - x0) * picture.width, (y1 - y0) * picture.height)

    def palm(self, picture: Picture) -> complex:
        """Return the palm's centre, which stays put while fingers move, as x + yi in the picture's pixels."""
        x, y, _ = self.landmarks[_PALM].sum(axis=0).tolist()
        return complex(x * picture.width, y * picture.height) / len(_PALM)

    def palm_length(self, picture: Picture) -> float:
        """Return the mean 3-D distance from the wrist to the knuckles, in the picture's pixels."""
        points = self.points(picture.width, picture.height)
        return float(np.linalg.norm(points[_PALM[1:]] - points[0], axis=1).mean())

    def covers(self, x: float, y: float) -> bool:
        """Return whether a point, in fractions of the picture, lies in the bounding box."""
        x0, y0, x1, y1 = self.box
        return x0 <= x <= x1 and y0 <= y <= y1
