"""The binary picture of Shamrat et al. (2021): warp, logarithm, LBP, skin mask, largest blob."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from signserve.features.base import Feature
from signserve.features.crop import square_crop
from signserve.hands import Hand
from signserve.hands.geometry import Box
from signserve.media.frame import Frame, Picture, smoothly_resized
from signserve.runtime import Array, Input

_SIDE = 112
_MARGIN = 1.3
_LOGARITHM = np.round(255 * np.log1p(np.arange(256)) / np.log(256)).astype(np.uint8)
# Y, Cr and Cb of skin after the logarithm, which turns ratios of colours into differences.
_SKIN_FROM, _SKIN_TO = (140, 131, 100), (255, 160, 126)
# Round the ring of a pixel's neighbours, as rows and columns of a 3×3 window.
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
# Levels by which a neighbour must be brighter to count, or sensor noise would be texture.
_LBP_TOLERANCE = 2
_MIN_UNIFORM_SHARE = 0.75
# One raised finger would otherwise be stretched as wide as a palm.
_MIN_ASPECT = 0.75


class Silhouette(Feature):
    """The feature `silhouette-v1`."""

    needs_pixels: ClassVar[bool] = True

    name: Literal["silhouette-v1"]
    size: int = Field(28, ge=16, le=_SIDE)

    @property
    def input(self) -> Input:
        """Height, width and one channel."""
        return Input((self.size, self.size, 1), "uint8")

    def extract(self, picture: Picture, hands: Sequence[Hand]) -> Array:
        """Return the signing hand's outline, white on black."""
        assert isinstance(picture, Frame)
        levels = cv2.cvtColor(cv2.LUT(_warped(picture.pixels, hands[0].box), _LOGARITHM), cv2.COLOR_RGB2YCrCb)
        skin = cv2.inRange(levels, np.array(_SKIN_FROM), np.array(_SKIN_TO)) * _is_smooth(levels[..., 0])
        small = smoothly_resized(_largest_blob(skin), self.size, self.size)
        binary = np.where(small > 127, 255, 0).astype(np.uint8)[..., None]
        # The paper has only right hands, and a left one's outline is the mirror image.
        return binary if hands[0].is_right else binary[:, ::-1]


def _warped(pixels: Array, box: Box) -> Array:
    """Warp the picture so that the corners of the hand's box become those of a square."""
    height, width, _ = pixels.shape
    x0, y0, x1, y1 = box
    sides = np.maximum([(x1 - x0) * width, (y1 - y0) * height], 1)
    shares = np.maximum(sides / sides.max(), _MIN_ASPECT)
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    corners, targets = (np.asarray((each + 1) * _SIDE / 2, np.float32) for each in (square * shares, square))
    # Shrunk first, since a warp alone would alias a large photo.
    crop = square_crop(pixels, box, _MARGIN, _SIDE)
    return cv2.warpPerspective(crop, cv2.getPerspectiveTransform(corners, targets), (_SIDE, _SIDE))


def _is_smooth(grey: Array) -> Array:
    """Return where most local binary patterns are uniform, as on skin and not on cloth or wood of its colour."""
    padded = np.pad(grey.astype(np.int16), 1, "edge")
    centre = padded[1:-1, 1:-1] + _LBP_TOLERANCE
    bits = np.stack([padded[row : row + _SIDE, column : column + _SIDE] > centre for row, column in _RING])
    uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
    return np.asarray(cv2.blur(uniform.astype(np.float32), (5, 5)) > _MIN_UNIFORM_SHARE)


def _largest_blob(mask: Array) -> Array:
    count, blobs, statistics, _ = cv2.connectedComponentsWithStats(mask)
    if count < 2:
        return mask
    return np.where(blobs == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax(), 255, 0).astype(np.uint8)
