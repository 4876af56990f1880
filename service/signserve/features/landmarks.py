"""The joints of one hand or of both, without their place or size."""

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
    """Orientation stays in: it is all that tells K from P, U from H and G from Q."""

    needs_pixels: ClassVar[bool] = False

    name: Literal["hand-landmarks-v1"]

    @property
    def input(self) -> Input:
        return Input((21, 3), "float32")

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        return hand_shape(picture, hands[0])


class PairLandmarks(Feature):
    """From the middle of the first hand, in its radii. A missing hand is all zeros."""

    needs_pixels: ClassVar[bool] = False
    reads_both_hands: ClassVar[bool] = True

    name: Literal["pair-landmarks-v1"]

    @property
    def input(self) -> Input:
        return Input((MAX_HANDS, 21, 3), "float32")

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        joints = np.zeros(self.input.shape, np.float32)
        joints[: len(hands)] = _on_the_first(picture, hands)
        return joints


def hand_shape(picture: Picture, hand: Hand) -> Array:
    shape: Array = _on_the_first(picture, [hand])[0]
    return shape


def _on_the_first(picture: Picture, hands: Sequence[Hand]) -> Array:
    points = np.array([hand.points(picture.width, picture.height) for hand in hands])
    first = points[0]
    points -= first.sum(axis=0) / len(first)
    radius = math.sqrt(np.vdot(first, first) / len(first))
    scaled: Array = points / max(radius, 1e-6)
    return scaled
