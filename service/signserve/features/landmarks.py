"""Image features: the joints of one hand or of both, without their position or size."""

import math
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from signserve.features.base import Feature
from signserve.hands import Hand
from signserve.hands.hand import MAX_HANDS
from signserve.media.frame import Picture
from signserve.runtime import Array, Input


class HandLandmarks(Feature):
    """The feature `hand-landmarks-v1`.

    It keeps the hand's orientation, which is all that tells K from P, U from H and G from Q.
    """

    needs_pixels: ClassVar[bool] = False

    name: Literal["hand-landmarks-v1"]

    @property
    def input(self) -> Input:
        """Joints and xyz."""
        return Input((21, 3), "float32")

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        """Return the shape of the signing hand."""
        return hand_shape(picture, hands[0])


class PairLandmarks(Feature):
    """The feature `pair-landmarks-v1`."""

    needs_pixels: ClassVar[bool] = False
    reads_both_hands: ClassVar[bool] = True

    name: Literal["pair-landmarks-v1"]

    @property
    def input(self) -> Input:
        """Hands, joints and xyz."""
        return Input((MAX_HANDS, 21, 3), "float32")

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        """Return both hands' joints from the centre of the first, in its radii. A missing hand is all zeros."""
        joints = np.zeros(self.input.shape, np.float32)
        joints[: len(hands)] = _relative_to_first(picture, hands)
        return joints


def hand_shape(picture: Picture, hand: Hand) -> Array:
    """Return a hand's joints, centred and scaled to a radius of 1."""
    shape: Array = _relative_to_first(picture, [hand])[0]
    return shape


def _relative_to_first(picture: Picture, hands: Sequence[Hand]) -> Array:
    points = np.array([hand.points(picture.width, picture.height) for hand in hands])
    first = points[0]
    points -= first.sum(axis=0) / len(first)
    radius = math.sqrt(np.vdot(first, first) / len(first))
    scaled: Array = points / max(radius, 1e-6)
    return scaled
