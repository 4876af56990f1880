"""Image features: an upright square of the picture round one hand, or round both."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.hands import Hand
from signserve.hands.geometry import Box
from signserve.media.frame import Frame, Picture, smoothly_resized
from signserve.runtime import Array, Input


class _Crop(Feature):
    needs_pixels: ClassVar[bool] = True

    size: int = Field(ge=16, le=1024)
    # The square's side over the longer side of the landmarks' box.
    margin: float = Field(1.35, ge=1, le=4)

    @property
    def input(self) -> Input:
        """Height, width and RGB."""
        return Input((self.size, self.size, 3), "uint8")


class HandCrop(_Crop):
    """The feature `hand-crop-v1`."""

    name: Literal["hand-crop-v1"]

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        """Return the square round the signing hand."""
        assert isinstance(picture, Frame)
        return square_crop(picture.pixels, hands[0].box, self.margin, self.size)


class HandsCrop(_Crop):
    """The feature `hands-crop-v1`."""

    reads_both_hands: ClassVar[bool] = True

    name: Literal["hands-crop-v1"]
    # The side of ASODCAE-SLR's weighted-average filter; 1 is none.
    smoothing: Literal[1, 3, 5, 7] = 1

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        """Return the square round both hands, smoothed."""
        assert isinstance(picture, Frame)
        x0, y0, x1, y1 = zip(*(hand.box for hand in hands), strict=True)
        crop = square_crop(picture.pixels, (min(x0), min(y0), max(x1), max(y1)), self.margin, self.size)
        return cv2.filter2D(crop, -1, _inverse_distances(self.smoothing))


def _inverse_distances(side: int) -> Array:
    """Return a kernel of inverse distances, in which the centre counts 2.

    It is scaled to sum to 1, where the paper's weights would darken the picture.
    """
    weights: Array = 1 / np.hypot(*(np.indices((side, side)) - side // 2)).clip(min=0.5)
    return weights / float(weights.sum())


def square_crop(pixels: Array, box: Box, margin: float, size: int) -> Array:
    """Return the square round a box, at `size` pixels.

    `box` is in fractions of the picture, and `margin` is the square's side over the box's longer side.
    """
    height, width, _ = pixels.shape
    x0, y0, x1, y1 = (edge * side for edge, side in zip(box, (width, height) * 2, strict=True))
    side = max(1, round(min(max(x1 - x0, y1 - y0, 2) * margin, 4 * max(width, height))))
    return smoothly_resized(_patch(pixels, round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2), side), size, size)


def _patch(pixels: Array, left: int, top: int, side: int) -> Array:
    """Return a square of the picture, with the picture's edge repeated where the square reaches outside."""
    height, width, _ = pixels.shape
    left, top = min(max(left, 1 - side), width - 1), min(max(top, 1 - side), height - 1)
    inside = pixels[max(top, 0) : top + side, max(left, 0) : left + side]
    above, below, before, after = (max(0, each) for each in (-top, top + side - height, -left, left + side - width))
    if not (above or below or before or after):
        return inside
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
