"""The 34 measures of Khotimah et al. (2017), taken from landmarks in place of a Leap Motion sensor."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.hands import Hand
from signserve.media.frame import Picture
from signserve.runtime import Array, Input

_WRIST, _THUMB_TIP, _INDEX_KNUCKLE, _MIDDLE_KNUCKLE, _LITTLE_KNUCKLE = 0, 4, 5, 9, 17
_PALM = [0, 5, 9, 13, 17]
# The knuckles' span in the hand that all are calibrated to, whose palm is 1 long.
_STANDARD_WIDTH = 0.7
# A flat hand fits an endless sphere.
_LARGEST_FIST = 2.0


class HandMeasures(Feature):
    """The feature `hand-measures-v1`.

    It holds the fist's radius; pitch, yaw and roll; and x, y and z from the palm to each fingertip, from the thumb to
    each other tip, and from the index tip to the middle one.
    """

    needs_pixels: ClassVar[bool] = False

    name: Literal["hand-measures-v1"]
    frames: int = Field(10, ge=1, le=100)

    @property
    def averaged_frames(self) -> int:
        """The `frames` option, since the paper averages its measures over ten frames."""
        return self.frames

    @property
    def input(self) -> Input:
        """The 34 measures."""
        return Input((34,), "float32")

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        """Return the measures of the signing hand."""
        points = _calibrated(_thumb_to_the_right(hands[0].points(picture.width, picture.height).astype(float)))
        tips = points[4::4]
        offsets = [tips - points[_PALM].mean(axis=0), tips[1:] - tips[0], tips[2:3] - tips[1]]
        return np.array([_fist_radius(points), *_turns(points), *np.concatenate(offsets).ravel()], np.float32)


def _thumb_to_the_right(points: Array) -> Array:
    """Mirror a left hand, so that it measures as a right one. The thumb settles a hand seen edge-on."""
    across = points[_INDEX_KNUCKLE] - points[_LITTLE_KNUCKLE] + 0.5 * (points[_THUMB_TIP] - points[_WRIST])
    return points if across[0] >= 0 else points * (-1, 1, 1)


def _calibrated(points: Array) -> Array:
    """Scale a hand to the standard width and length. Its bones give both in any pose, so no one has to enrol."""
    length = max(float(np.linalg.norm(points[_MIDDLE_KNUCKLE] - points[_WRIST])), 1e-6)
    span = points[_INDEX_KNUCKLE] - points[_LITTLE_KNUCKLE]
    width = max(float(np.linalg.norm(span)), 1e-6)
    across = span / width
    points = (points - points[_WRIST]) / length
    # Bounded, since landmarks of a hand seen edge-on crowd the knuckles together.
    widening = np.clip(_STANDARD_WIDTH * length / width, 0.8, 1.25) - 1
    calibrated: Array = points + widening * np.outer(points @ across, across)
    return calibrated


def _turns(points: Array) -> list[float]:
    along = points[_MIDDLE_KNUCKLE] - points[_WRIST]
    across = points[_INDEX_KNUCKLE] - points[_LITTLE_KNUCKLE]
    pitch = np.arctan2(along[2], np.hypot(along[0], along[1]))
    yaw = np.arctan2(across[2], np.hypot(across[0], across[1]))
    return [pitch, yaw, np.arctan2(along[0], -along[1])]


def _fist_radius(points: Array) -> float:
    """Return the radius of the sphere that fits the four fingers best, by linear least squares."""
    fingers = points[_INDEX_KNUCKLE:]
    solution = np.linalg.lstsq(np.c_[2 * fingers, np.ones(len(fingers))], np.square(fingers).sum(axis=1))[0]
    return min(float(np.linalg.norm(fingers - solution[:3], axis=1).mean()), _LARGEST_FIST)
