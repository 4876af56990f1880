"""A clip feature: both hands' joints through a sign, where they were in the picture."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.hands.hand import MAX_HANDS
from signserve.hands.tracking.sequence import HandSequence, spread_over
from signserve.runtime import Array, Input


class LandmarkSequence(Feature):
    """The feature `landmark-sequence-v1`, in picture heights from the picture's centre."""

    needs_pixels: ClassVar[bool] = False
    picture_side: ClassVar[int] = 0

    name: Literal["landmark-sequence-v1"]
    frames: int = Field(20, ge=1, le=256)

    @property
    def input(self) -> Input:
        """Frames, hands, joints and xyz."""
        return Input((self.frames, MAX_HANDS, 21, 3), "float32")

    def extract(self, sequence: HandSequence) -> list[Array]:
        """Return one window of frames spaced evenly in time. A missing hand is all zeros."""
        joints = np.zeros(self.input.shape, np.float32)
        for step, tracked in enumerate(spread_over(sequence, self.frames)):
            aspect = tracked.picture.width / tracked.picture.height
            for slot, hand in enumerate(tracked.pair):
                if hand:
                    joints[step, slot] = hand.points(aspect, 1) - (aspect / 2, 0.5, 0)
        return [joints]
