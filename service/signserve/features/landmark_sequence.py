"""Both hands' joints through a sign, where they were in the picture."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.hands.hand import MAX_HANDS
from signserve.hands.take import Take, spread_over
from signserve.runtime import Array, Input


class LandmarkSequence(Feature):
    """In picture heights from the picture's centre. A missing hand is all zeros."""

    needs_pixels: ClassVar[bool] = False
    picture_side: ClassVar[int] = 0

    name: Literal["landmark-sequence-v1"]
    frames: int = Field(20, ge=1, le=256)

    @property
    def input(self) -> Input:
        return Input((self.frames, MAX_HANDS, 21, 3), "float32")

    def extract(self, take: Take) -> list[Array]:
        joints = np.zeros(self.input.shape, np.float32)
        for step, moment in enumerate(spread_over(take, self.frames)):
            aspect = moment.picture.width / moment.picture.height
            for slot, hand in enumerate(moment.pair):
                if hand:
                    joints[step, slot] = hand.points(aspect, 1) - (aspect / 2, 0.5, 0)
        return [joints]
