"""MediaPipe's palm and landmark networks, run by our own runtime."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from signserve.hands.geometry import Square, overlap
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.hands.palms import PALM_INPUT, hand_squares
from signserve.hands.retries import second_looks
from signserve.hands.weights import hand_weights
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Blueprint, Input, Runtime

LANDMARK_INPUT = 224

# The first look uses MediaPipe's own thresholds. Later ones take a fainter palm, so they ask the
# landmark network to be surer.
_PALM, _PRESENCE = 0.5, 0.5
_FAINT_PALM, _CLEAR_PRESENCE = 0.15, 0.7
_TRACE_OF_PALM = 0.05

_SAME_HAND_OVERLAP = 0.5
# MediaPipe divides the network's depth by this to bring it to x's scale.
_DEPTH_SCALE = 0.4


class BuiltinDetector:
    def __init__(self, runtime: Runtime, cache_dir: Path) -> None:
        self._palms, self._landmarks = runtime.load(
            [
                Blueprint("signserve.networks.tflite_graph:TfliteGraph", weights, (Input((size, size, 3), "uint8"),))
                for weights, size in zip(hand_weights(cache_dir), (PALM_INPUT, LANDMARK_INPUT), strict=True)
            ]
        )

    def detect(self, frame: Frame) -> list[Hand]:
        whole = Square.around(frame.pixels)
        offsets, logits = self._palms(whole.render(frame.pixels, PALM_INPUT, replicate=False))
        palms_above = partial(hand_squares, offsets, logits, whole)
        if hands := self._hands_in(frame.pixels, palms_above(_PALM), _PRESENCE):
            return hands
        if hands := self._hands_in(frame.pixels, palms_above(_FAINT_PALM), _CLEAR_PRESENCE):
            return hands
        for pixels, region in second_looks(frame, next(palms_above(_TRACE_OF_PALM), None)):
            offsets, logits = self._palms(region.render(pixels, PALM_INPUT))
            squares = hand_squares(offsets, logits, region, _FAINT_PALM)
            if hands := self._hands_in(pixels, squares, _CLEAR_PRESENCE):
                return hands
        return []

    def _hands_in(self, pixels: Pixels, squares: Iterable[Square], presence: float) -> list[Hand]:
        hands: list[Hand] = []
        for square in islice(squares, MAX_HANDS):
            hand = self._hand_in(pixels, square)
            if hand.score >= presence and not any(
                overlap(hand.box(), other.box()) > _SAME_HAND_OVERLAP for other in hands
            ):
                hands.append(hand)
        return hands

    def _hand_in(self, pixels: Pixels, square: Square) -> Hand:
        points, presence, right, _world = self._landmarks(square.render(pixels, LANDMARK_INPUT))
        points = points.reshape(21, 3)
        height, width, _ = pixels.shape
        landmarks = np.empty((21, 3), np.float32)
        landmarks[:, :2] = square.project(points[:, :2], LANDMARK_INPUT) / (width, height)
        landmarks[:, 2] = points[:, 2] * (square.side / LANDMARK_INPUT / _DEPTH_SCALE / width)
        return Hand(landmarks, presence.item(), right.item() >= 0.5)
