"""An upright square of the picture round a hand."""

import math
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from signserve.hands import Hand
from signserve.hands.geometry import Square
from signserve.media.frame import Frame, Picture
from signserve.runtime import Array, Input

_MOST_OVERSAMPLING = 4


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
        x0, y0, x1, y1 = (hand.box() * (width, height, width, height)).tolist()
        square = Square((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0, 1) * self.margin)
        # Sampled at a whole multiple of the size and averaged down, so a large hand does not alias.
        oversampling = min(math.ceil(square.side / self.size), _MOST_OVERSAMPLING)
        rendered = square.render(picture.pixels, self.size * oversampling)
        return np.asarray(cv2.resize(rendered, (self.size, self.size), interpolation=cv2.INTER_AREA))
