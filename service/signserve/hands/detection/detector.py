"""The hand detector: a palm network searches from coarse to fine, and the landmark network reads what it proposes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signserve.hands.detection.crops import square_from_landmarks
from signserve.hands.detection.palms import Palm
from signserve.hands.detection.passes import COARSE, EXACT, FINE, MEDIUM, DetectionPass
from signserve.hands.detection.relighting import relit
from signserve.hands.detection.weights import hand_weights
from signserve.hands.geometry import Box, Square, overlap
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Input, ModuleSpec, Runtime

LANDMARK_INPUT = 224

# The landmark network's scores. A crop that has slipped off a hand may still be present, but is seldom firm.
_TRACE, PRESENT, FIRM, _CLEAR = 0.02, 0.5, 0.7, 0.95
# If a crop is this share of its side away from the one that its landmarks place, part of the hand may be outside it.
_MAX_MISFIT = 0.33
# A fainter palm is not worth reading beside another hand, or after a close-up.
_LIKELY_PALM = 0.5
# Of the palm's score times the hand's, so that the fainter a palm is, the clearer its hand must be.
_MIN_JOINT_SCORE = 0.35
# A crop of fewer of a pass's pixels gets a close-up, which shows this many times its side.
_TINY_CROP, _CLOSE_UP_PER_CROP = 33, 1.3
# A hand spans about this share of its crop.
_HAND_PER_CROP = 0.5
# Two boxes that overlap by more than this are one hand.
_SAME_HAND = 0.5
# MediaPipe divides the network's depth by this to bring it to x's scale.
_DEPTH_SCALE = 0.4


class Detection(NamedTuple):
    """What the detector found in a picture."""

    hands: list[Hand]
    # With no hands: the box, in fractions, of one that the palm network saw and the landmark network could not read.
    unread: Box | None = None


class Detector:
    """Finds up to two hands in a picture. Any thread may call it.

    Without `shortcuts` it starts with MediaPipe's own pass and does not round the landmark network to 8 bits, so that the landmarks of a
    clear hand are MediaPipe's.
    """

    def __init__(self, runtime: Runtime, cache_dir: Path, shortcuts: bool = True) -> None:
        weights = hand_weights(cache_dir)
        landmarks = ModuleSpec(
            "signserve.networks.mediapipe.hand_landmarks:landmark_network",
            weights.landmark,
            (Input((LANDMARK_INPUT, LANDMARK_INPUT, 3), "uint8"),),
            int8_builder="signserve.networks.mediapipe.hand_landmarks:landmark_network_in_int8" if shortcuts else None,
        )
        passes = [COARSE, MEDIUM, FINE] if shortcuts else [EXACT, COARSE, MEDIUM, FINE]
        self._landmarks, *runners = runtime.load([landmarks, *(each.spec(weights.palm) for each in passes)])
        self._networks = dict(zip(passes, runners, strict=True))

    @property
    def engines(self) -> list[str]:
        """How each of its networks runs, such as `openvino-bf16`."""
        return [runner.engine for runner in (self._landmarks, *self._networks.values())]

    def detect(self, frame: Frame, wanted: int = 1) -> Detection:
        """Search a frame at finer and finer scales, until `wanted` hands are clear."""
        side = max(frame.width, frame.height)
        return self._search(frame.pixels, [each for each in self._networks if each.min_side <= side], [], wanted)

    def search(self, pixels: Pixels, known: list[Hand]) -> list[Hand]:
        """Return `known` together with the other hands that one pass finds."""
        return self._search(pixels, [MEDIUM], known, MAX_HANDS).hands

    def read(self, pixels: Pixels, square: Square) -> Hand:
        """Read the hand in a square. Its score says whether one is there at all.

        A hand that is doubtful, or that the square fits badly, is read again from the crop that its own landmarks
        place. A doubtful one is relit for that.
        """
        hand = self._hand_in(pixels, square)
        if hand.score < _TRACE:
            return hand
        height, width, _ = pixels.shape
        fitted = square_from_landmarks(hand.points(width, height)) if hand.score >= PRESENT else square
        if hand.score >= _CLEAR and math.dist(square[:3], fitted[:3]) <= _MAX_MISFIT * square.side:
            return hand
        again = self._hand_in(pixels, fitted, relight=hand.score < _CLEAR)
        return again if again.score >= min(hand.score, _CLEAR) else hand

    def _search(self, pixels: Pixels, passes: Sequence[DetectionPass], hands: list[Hand], wanted: int) -> Detection:
        sure: list[Palm] = []
        doubtful: list[Palm] = []
        for each in passes:
            palms = list(self._palms(each, pixels, hands))
            doubtful += [palm for palm in palms if palm.score < each.sure_score]
            sure += (palms := [palm for palm in palms if palm.score >= each.sure_score])
            hands = self._with_hands_at(pixels, palms, hands)
            if sum(hand.score >= _CLEAR for hand in hands) >= wanted:
                break
        # Even beside a clear hand: that one may be resting, while a fist, which scores lower, signs.
        hands = self._with_hands_at(pixels, doubtful, hands)
        return Detection(hands, _hand_box(max(sure).square, pixels) if sure and not hands else None)

    def _palms(self, detection_pass: DetectionPass, pixels: Pixels, known: list[Hand]) -> Iterator[Palm]:
        """Yield a pass's best palms, apart from those of known hands. A tiny one is checked and placed close up."""
        whole = detection_pass.whole(pixels)
        palms = detection_pass.palms(self._networks[detection_pass], pixels, whole)
        for palm in islice((each for each in palms if _is_new(each, known, pixels)), detection_pass.max_palms):
            if palm.square.side / whole.side * detection_pass.width >= _TINY_CROP:
                yield palm
            else:
                region = palm.square._replace(side=palm.square.side * _CLOSE_UP_PER_CROP)
                closer = next(COARSE.palms(self._networks[COARSE], pixels, region), None)
                if closer and closer.score >= _LIKELY_PALM:
                    yield closer

    def _with_hands_at(self, pixels: Pixels, palms: list[Palm], hands: list[Hand]) -> list[Hand]:
        """Return `hands` together with those at the best two palms that are not theirs."""

        def is_worth_reading(palm: Palm) -> bool:
            return _is_new(palm, hands, pixels) and (palm.score >= _LIKELY_PALM or not hands)

        for palm in islice(filter(is_worth_reading, sorted(palms, reverse=True)), MAX_HANDS):
            hand = self.read(pixels, palm.square)
            if hand.score * palm.score >= _MIN_JOINT_SCORE:
                hands = distinct([*hands, hand])
        return hands

    def _hand_in(self, pixels: Pixels, square: Square, relight: bool = False) -> Hand:
        crop = square.render(pixels, LANDMARK_INPUT)
        points, presence, right = self._landmarks(relit(crop) if relight else crop)
        points = points.reshape(21, 3)
        height, width, _ = pixels.shape
        landmarks = np.empty((21, 3), np.float32)
        landmarks[:, :2] = square.project(points[:, :2], LANDMARK_INPUT) / (width, height)
        landmarks[:, 2] = points[:, 2] * (square.side / LANDMARK_INPUT / _DEPTH_SCALE / width)
        return Hand(landmarks, presence.item(), right.item() >= 0.5)


def distinct(hands: Iterable[Hand]) -> list[Hand]:
    """Return the two best hands that are present, keeping one copy of any that two crops have landed on."""
    kept: list[Hand] = []
    for hand in sorted(hands, key=lambda hand: -hand.score):
        if hand.score >= PRESENT and all(overlap(hand.box, other.box) <= _SAME_HAND for other in kept):
            kept.append(hand)
    return kept[:MAX_HANDS]


def _is_new(palm: Palm, hands: list[Hand], pixels: Pixels) -> bool:
    """Return whether a palm could add to these hands. A weak hand is often half of one, so it rules out nothing."""
    height, width, _ = pixels.shape
    firm = [hand for hand in hands if hand.score >= FIRM]
    return len(firm) < MAX_HANDS and not any(
        hand.covers(palm.square.x / width, palm.square.y / height) for hand in firm
    )


def _hand_box(square: Square, pixels: Pixels) -> Box:
    """Return roughly where the hand in a crop is, in fractions of the picture."""
    height, width, _ = pixels.shape
    x, y, reach = square.x, square.y, square.side * _HAND_PER_CROP / 2
    return (x - reach) / width, (y - reach) / height, (x + reach) / width, (y + reach) / height
