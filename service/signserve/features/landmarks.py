"""A hand's joints, without its place or size."""

from typing import ClassVar, Literal

import numpy as np

from signserve.features.base import Feature
from signserve.hands import Hand
from signserve.media.frame import Picture
from signserve.runtime import Array, Input


class HandLandmarks(Feature):
    """Orientation stays in: it is all that tells K from P, U from H and G from Q."""

    needs_pixels: ClassVar[bool] = False

    name: Literal["hand-landmarks-v1"]

    @property
    def input(self) -> Input:
        return Input((21, 3), "float32")

    def extract(self, picture: Picture, hand: Hand) -> Array:
        points = hand.points(picture.width, picture.height)
        points -= points.mean(axis=0)
        radius = np.sqrt(np.square(points).sum(axis=1).mean())
        scaled: Array = points / max(float(radius), 1e-6)
        return scaled
