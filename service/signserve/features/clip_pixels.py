"""A clip feature: one square of the picture, in several frames of a sign."""

from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.features.crop import square_crop
from signserve.hands.geometry import Box
from signserve.hands.tracking.sequence import HandSequence, TrackedFrame, frames_at, spread_over
from signserve.media.frame import Frame
from signserve.runtime import Array, Input

_MARGIN = 1.3
_MIN_PICTURE_SIDE = 320


class ClipPixels(Feature):
    """The feature `clip-pixels-v1`."""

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
        """Frames, height, width and channels."""
        return Input((self.frames, self.size, self.size, 1 if self.grey else 3), "uint8")

    @property
    def picture_side(self) -> int:
        """The size, in pixels, at which a clip's frames must be kept for this feature."""
        return max(_MIN_PICTURE_SIDE, 2 * self.size)

    def extract(self, sequence: HandSequence) -> list[Array]:
        """Return one stack of crops for each window."""
        box = _round_hands(sequence) if self.crop == "hands" else None
        return [np.stack([self._crop(tracked, box) for tracked in window]) for window in self._windows(sequence)]

    def _windows(self, sequence: HandSequence) -> list[list[TrackedFrame]]:
        spare_s = sequence[-1].time_s - sequence[0].time_s - (self.window_s or 0)
        if self.window_s is None or spare_s <= 0:
            return [spread_over(sequence, self.frames)]
        starts = sequence[0].time_s + (
            np.linspace(0, spare_s, self.windows) if self.windows > 1 else np.array([spare_s / 2])
        )
        return [frames_at(sequence, np.linspace(start, start + self.window_s, self.frames)) for start in starts]

    def _crop(self, tracked: TrackedFrame, box: Box | None) -> Array:
        frame = tracked.picture
        assert isinstance(frame, Frame)
        if box:
            crop = square_crop(frame.pixels, box, _MARGIN, self.size)
        else:
            share = min(frame.width, frame.height) / max(frame.width, frame.height)
            crop = square_crop(frame.pixels, (0, 0, 1, 1), share, self.size)
        return cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)[..., None] if self.grey else crop


def _round_hands(sequence: HandSequence) -> Box:
    x0, y0, x1, y1 = np.array([hand.box for tracked in sequence for hand in tracked.hands]).T
    return x0.min(), y0.min(), x1.max(), y1.max()
