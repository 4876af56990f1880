"""One square of the picture through a sign."""

from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.features.crop import square_crop
from signserve.hands.geometry import Box
from signserve.hands.take import Moment, Take, moments_at, spread_over
from signserve.media.frame import Frame
from signserve.runtime import Array, Input

_MARGIN = 1.3


class ClipPixels(Feature):
    needs_pixels: ClassVar[bool] = True

    name: Literal["clip-pixels-v1"]
    size: int = Field(ge=16, le=512)
    frames: int = Field(16, ge=1, le=64)
    # Round everywhere the hands go, or the middle of the picture.
    crop: Literal["hands", "centre"] = "hands"
    grey: bool = False
    # With a length, the frames are not spread over the sign but fill several windows along it.
    window_s: float | None = Field(None, gt=0, le=60)
    windows: int = Field(3, ge=1, le=16)

    @property
    def input(self) -> Input:
        return Input((self.frames, self.size, self.size, 1 if self.grey else 3), "uint8")

    @property
    def picture_side(self) -> int:
        """How large the pictures must be kept."""
        return max(320, 2 * self.size)

    def extract(self, take: Take) -> list[Array]:
        """One input for each window that differs."""
        box = _round_hands(take) if self.crop == "hands" else None
        return [np.stack([self._crop(moment, box) for moment in window]) for window in self._windows(take)]

    def _windows(self, take: Take) -> list[list[Moment]]:
        spare_s = take[-1].time_s - take[0].time_s - (self.window_s or 0)
        if self.window_s is None or spare_s <= 0:
            return [spread_over(take, self.frames)]
        starts = take[0].time_s + (
            np.linspace(0, spare_s, self.windows) if self.windows > 1 else np.array([spare_s / 2])
        )
        return [moments_at(take, np.linspace(start, start + self.window_s, self.frames)) for start in starts]

    def _crop(self, moment: Moment, box: Box | None) -> Array:
        frame = moment.picture
        assert isinstance(frame, Frame)
        if box:
            crop = square_crop(frame.pixels, box, _MARGIN, self.size)
        else:
            share = min(frame.width, frame.height) / max(frame.width, frame.height)
            crop = square_crop(frame.pixels, (0, 0, 1, 1), share, self.size)
        return cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)[..., None] if self.grey else crop


def _round_hands(take: Take) -> Box:
    x0, y0, x1, y1 = np.array([hand.box for moment in take for hand in moment.hands]).T
    return x0.min(), y0.min(), x1.max(), y1.max()
