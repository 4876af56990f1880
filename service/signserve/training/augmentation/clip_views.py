"""Makes augmented views of a clip, as another camera in another room might have filmed it."""

import cv2
import numpy as np
from numpy.random import Generator

from signserve.media.frame import Frame, Pixels
from signserve.runtime import Array
from signserve.training.augmentation.views import random_background, random_lighting

_LONGEST_SIDE = 640
# Red, green and blue of the lightest and darkest skin to paint, over the grey that they replace.
_SKINS = ((1.55, 1.25, 1.08), (1.05, 0.68, 0.5))


class ClipAugmentation:
    """One random change of camera, light and room, which is the same for all of a clip's frames."""

    def __init__(self, first: Frame, random: Generator, mirror: bool, replace_board: bool) -> None:
        pixels = first.shrunk(_LONGEST_SIDE).pixels
        height, width, _ = pixels.shape
        self._size = width, height
        self._matrix = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 6), random.uniform(0.6, 1.05))
        if mirror:
            self._matrix[0] = (0, 0, width) - self._matrix[0]
        # In pixels a second, as from a camera held in the hand.
        self._drift = random.normal(0, 0.01 * height, 2)
        self._light = random_lighting(random)
        self._blur = random.uniform(0.2, 1.1)
        self._room = _Room(pixels, random) if replace_board else None

    def __call__(self, frame: Frame, time_s: float) -> Frame:
        """Return a frame with the change applied."""
        pixels: Array = cv2.resize(frame.shrunk(_LONGEST_SIDE).pixels, self._size)
        if self._room:
            pixels = self._room.behind(pixels)
        matrix = self._matrix + np.column_stack([np.zeros((2, 2)), self._drift * np.sin(time_s)])
        pixels = cv2.warpAffine(pixels, matrix, self._size, borderMode=cv2.BORDER_REPLICATE)
        return Frame.of(np.asarray(cv2.LUT(cv2.GaussianBlur(pixels, (0, 0), self._blur), self._light), np.uint8))


class _Room:
    """Colours arms that were filmed in grey before a dark board, and replaces the board with a random background."""

    def __init__(self, pixels: Pixels, random: Generator) -> None:
        height, width, _ = pixels.shape
        middle = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[:, width // 4 : -width // 4]
        board = np.percentile(middle, 35)
        levels = np.arange(256)
        self._cover = np.clip((levels - board - 10) / 12, 0, 1).astype(np.float32)
        skin = np.array(_SKINS[0]) + random.random() * np.subtract(*_SKINS[::-1])
        self._skin = np.clip(levels[:, None, None] * skin, 0, 255).astype(np.uint8)
        self._wall = random_background((width, height), random)

    def behind(self, pixels: Pixels) -> Array:
        # Closing keeps the shadows between the fingers, which are as dark as the board.
        grey = cv2.morphologyEx(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        cover = cv2.blur(self._cover[grey], (3, 3))
        return cv2.blendLinear(cv2.LUT(pixels, self._skin), self._wall, cover, 1 - cover)
