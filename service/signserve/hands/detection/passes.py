"""Detection passes. Each shows a palm network a picture, or a part of one, at one scale."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from signserve.hands.detection.palms import Palm, anchors, decode_palms
from signserve.hands.geometry import Square
from signserve.media.frame import Pixels
from signserve.runtime import Input, ModuleSpec, Runner


class DetectionPass(NamedTuple):
    """The size at which a palm network sees a picture, and how far its answers are trusted."""

    # Multiples of 32. An upright picture is turned on its side if it fits better so.
    width: int
    height: int
    # A palm under the first score is dropped, and one under the second is read only if no finer pass places it better.
    min_score: float = 0.4
    sure_score: float = 0.7
    max_palms: int = 2
    # Each crop grows by this share towards the fingers, since a finger that is cut off is read as a bent one.
    finger_margin: float = 0.1
    # The picture is rendered this many times as large and then averaged down, so that it does not alias.
    oversampling: int = 2
    # A picture whose long side is shorter skips this pass, since the hands that need it would be too small to read.
    min_side: int = 0
    builder: str = "signserve.networks.mediapipe.palms:palm_network"
    int8_builder: str | None = "signserve.networks.mediapipe.palms:palm_network_in_int8"

    def spec(self, weights: bytes) -> ModuleSpec:
        """Describe how to build this pass's network from MediaPipe's palm network."""
        picture = Input((self.height, self.width, 3), "uint8")
        return ModuleSpec(self.builder, weights, (picture,), int8_builder=self.int8_builder)

    def whole(self, pixels: Pixels) -> Square:
        """Return the smallest square whose top, which is what this pass sees of it, holds all of a picture."""
        rows, columns, _ = pixels.shape
        side = max(rows, columns, min(rows, columns) * self.width / self.height)
        angle = math.pi / 2 if rows > columns and self.width > self.height else 0
        return Square(columns / 2, rows / 2, side, angle).raised(side * (self.height / self.width - 1) / 2)

    def palms(self, network: Runner, pixels: Pixels, region: Square, lenience: float = 1) -> Iterator[Palm]:
        """Run this pass's network on a region, and yield the palms in the picture's pixels, best first.

        `lenience` scales the lowest score.
        """
        large = region.render(pixels, self.width * self.oversampling, self.height * self.oversampling, replicate=False)
        offsets, logits = network(cv2.resize(large, (self.width, self.height), interpolation=cv2.INTER_AREA))
        for score, square in decode_palms(offsets, logits, anchors(self.width, self.height), lenience * self.min_score):
            x, y = region.project(np.array(square[:2]), self.width).tolist()
            side = square.side * region.side / self.width
            margin = side * self.finger_margin
            yield Palm(score, Square(x, y, side + margin, square.angle + region.angle).raised(margin / 2))


# Each costs about three times as much as the one before, and finds hands of half the size.
COARSE = DetectionPass(96, 96)
MEDIUM = DetectionPass(192, 128)
FINE = DetectionPass(352, 224, min_score=0.15, max_palms=5, min_side=1000)

# MediaPipe's own, step for step.
EXACT = DetectionPass(
    192,
    192,
    sure_score=0.5,
    finger_margin=0,
    oversampling=1,
    builder="signserve.networks.mediapipe.tflite_graph:TfliteGraph",
    int8_builder=None,
)
