"""The hand detector: a palm network searches from coarse to fine, and the landmark network reads what it proposes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from signserve.hands.detection.landmarks import CLEAR, FIRM, PRESENT, landmark_spec, read_hand
from signserve.hands.detection.palms import Palm
from signserve.hands.detection.passes import COARSE, EXACT, FINE, MEDIUM, DetectionPass
from signserve.hands.detection.weights import hand_weights
from signserve.hands.geometry import Box, Square, overlap
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Runtime

# A fainter palm is not worth reading once enough hands are found, or after a close-up.
_LIKELY_PALM = 0.5
# Of the palm's score times the hand's, so that the fainter a palm is, the clearer its hand must be.
_MIN_JOINT_SCORE = 0.35
# Scales the lowest scores, by the number of hands wanted. Two hands often touch, and then each scores lower.
_LENIENCE = {1: 1, 2: 0.75}
# A crop of fewer of a pass's pixels gets a close-up, which shows this many times its side.
_TINY_CROP, _CLOSE_UP_PER_CROP = 33, 1.3
# A hand spans about this share of its crop.
_HAND_PER_CROP = 0.5
# Two boxes that overlap by more than this are one hand.
_SAME_HAND = 0.5


class Detection(NamedTuple):
    """What the detector found in a picture."""

    hands: list[Hand]
    # With no hands: the box, in fractions, of one that the palm network saw and the landmark network could not read.
    unread: Box | None = None


class Detector:
    """Finds up to two hands in a picture. Any thread may call it.

    Without `shortcuts` it starts with MediaPipe's own pass and does not round the landmark network to 8 bits, so that
    the landmarks of a clear hand are MediaPipe's.
    """

    def __init__(self, runtime: Runtime, cache_dir: Path, shortcuts: bool = True) -> None:
        weights = hand_weights(cache_dir)
        landmarks = landmark_spec(weights.landmark, may_round=shortcuts)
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
        """Return the hand in a square. Its score says whether one is there at all."""
        return read_hand(self._landmarks, pixels, square)

    def _search(self, pixels: Pixels, passes: Sequence[DetectionPass], hands: list[Hand], wanted: int) -> Detection:
        sure: list[Palm] = []
        doubtful: list[Palm] = []
        for each in passes:
            palms = list(self._palms(each, pixels, hands, wanted))
            sure += (trusted := [palm for palm in palms if palm.score >= each.sure_score])
            doubtful += [palm for palm in palms if palm not in trusted]
            hands = self._with_hands_at(pixels, trusted, hands, wanted)
            if sum(hand.score >= CLEAR for hand in hands) >= wanted:
                break
        # Even beside a clear hand: that one may be resting, while a fist, which scores lower, signs.
        hands = self._with_hands_at(pixels, doubtful, hands, wanted)
        return Detection(hands, _hand_box(max(sure).square, pixels) if sure and not hands else None)

    def _palms(self, detection_pass: DetectionPass, pixels: Pixels, known: list[Hand], wanted: int) -> Iterator[Palm]:
        """Yield a pass's best palms, apart from those of known hands. A tiny one is checked and placed close up."""
        whole = detection_pass.whole(pixels)
        palms = detection_pass.palms(self._networks[detection_pass], pixels, whole, _LENIENCE[wanted])
        for palm in islice((each for each in palms if _is_new(each, known, pixels)), detection_pass.max_palms):
            if palm.square.side / whole.side * detection_pass.width >= _TINY_CROP:
                yield palm
            else:
                region = palm.square._replace(side=palm.square.side * _CLOSE_UP_PER_CROP)
                closer = next(COARSE.palms(self._networks[COARSE], pixels, region), None)
                if closer and closer.score >= _LIKELY_PALM:
                    yield closer

    def _with_hands_at(self, pixels: Pixels, palms: list[Palm], hands: list[Hand], wanted: int) -> list[Hand]:
        """Return `hands` together with those at the best two palms that are not theirs."""

        def is_worth_reading(palm: Palm) -> bool:
            return _is_new(palm, hands, pixels) and (palm.score >= _LIKELY_PALM or len(hands) < wanted)

        for palm in islice(filter(is_worth_reading, sorted(palms, reverse=True)), MAX_HANDS):
            hand = self.read(pixels, palm.square)
            if hand.score * palm.score >= _LENIENCE[wanted] * _MIN_JOINT_SCORE:
                hands = distinct([*hands, hand])
        return hands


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
    x, y = palm.square.x / width, palm.square.y / height
    return len(firm) < MAX_HANDS and not any(hand.covers(x, y) for hand in firm)


def _hand_box(square: Square, pixels: Pixels) -> Box:
    """Return roughly where the hand in a crop is, in fractions of the picture."""
    height, width, _ = pixels.shape
    x, y, reach = square.x, square.y, square.side * _HAND_PER_CROP / 2
    return (x - reach) / width, (y - reach) / height, (x + reach) / width, (y + reach) / height
