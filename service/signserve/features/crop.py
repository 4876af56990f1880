"""An upright square of the picture round a hand."""

from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from signserve.hands import Hand
from signserve.media.frame import Frame, Picture
from signserve.runtime import Array, Input


class HandCrop(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    needs_pixels: ClassVar[bool] = True

    name: Literal["hand-crop-v1"]
    size: int = Field(ge=16, le=1024)
    # The square's side over the longer side of the landmarks' box.
    margin: float = Field(1.35, ge=1, le=4)

    @property
    def input(self) -> Input:
        return Input((self.size, self.size, 3), "uint8")

    def extract(self, picture: Picture, hand: Hand) -> Array:
        assert isinstance(picture, Frame)
        height, width, _ = picture.pixels.shape
        x0, y0, x1, y1 = (edge * side for edge, side in zip(hand.box, (width, height) * 2, strict=True))
        side = round(min(max(x1 - x0, y1 - y0, 2) * self.margin, 4 * max(width, height)))
        patch = _patch(picture.pixels, round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2), side)
        # Halving an oversized rendering smooths a large hand, in a fraction of INTER_AREA's usual time.
        doubled = cv2.resize(patch, (2 * self.size, 2 * self.size), interpolation=cv2.INTER_LINEAR)
        return np.asarray(cv2.resize(doubled, (self.size, self.size), interpolation=cv2.INTER_AREA))


def _patch(pixels: Array, left: int, top: int, side: int) -> Array:
    """A square of the picture, with the picture's edge repeated where the square reaches outside."""
    height, width, _ = pixels.shape
    left, top = min(max(left, 1 - side), width - 1), min(max(top, 1 - side), height - 1)
    inside = pixels[max(top, 0) : top + side, max(left, 0) : left + side]
    above, below, before, after = (max(0, each) for each in (-top, top + side - height, -left, left + side - width))
    if not (above or below or before or after):
        return inside
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
