"""MediaPipe's palm and landmark networks, run by our own runtime."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from signserve.hands.crops import square_from_landmarks
from signserve.hands.following import Follower
from signserve.hands.geometry import Square, overlap
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.hands.palms import GLANCE_INPUT, PALM_INPUT, Palms
from signserve.hands.retries import DARK_HIGHLIGHT, Look, brightened, second_looks
from signserve.hands.weights import hand_weights
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Blueprint, Input, Runtime

LANDMARK_INPUT = 224

# The first look uses MediaPipe's own thresholds. Later ones take a fainter palm, so they ask the
# landmark network to be surer.
_PALM, _PRESENCE = 0.5, 0.5
_FAINT_PALM, _CLEAR_PRESENCE = 0.15, 0.7
_TRACE_OF_PALM = 0.05

# Beyond these the landmarks are read twice. On ordinary pictures that would gain nothing.
_SHAKY_PRESENCE, _SMALL_HAND = 0.95, 1 / 8

# Two boxes that overlap by more than this are one hand.
_SAME_HAND = 0.5
# MediaPipe divides the network's depth by this to bring it to x's scale.
_DEPTH_SCALE = 0.4


class Detector:
    """Finds up to two hands in a picture. Any thread may call it."""

    def __init__(self, runtime: Runtime, cache_dir: Path, glance_first: bool = False) -> None:
        self._glance_first = glance_first
        weights = hand_weights(cache_dir)
        landmarks = Blueprint(
            "signserve.networks.hand_landmarks:landmark_network",
            weights.landmark,
            _picture(LANDMARK_INPUT),
            int8_builder="signserve.networks.hand_landmarks:landmark_network_in_int8",
        )
        # These have no 8-bit form, which was hardly quicker and twice as far from MediaPipe's answers.
        palms = {
            size: Blueprint("signserve.networks.tflite_graph:TfliteGraph", weights.palm, _picture(size))
            for size in (PALM_INPUT, GLANCE_INPUT)
        }
        self._landmarks, *runners = runtime.load([landmarks, *palms.values()])
        self._palm_networks = dict(zip(palms, runners, strict=True))

    def detect(self, frame: Frame) -> list[Hand]:
        pixels, hands = self._glance(frame) or self._search_hard(frame)
        dark = bool(hands) and frame.highlight() < DARK_HIGHLIGHT
        if dark:
            pixels = brightened(frame)
        return [self._reread(pixels, hand) if dark or _is_shaky(frame, hand) else hand for hand in hands]

    def follower(self) -> Follower:
        """Return a finder of hands for one video. It remembers where they were, and so is quicker than `detect`."""
        return Follower(self)

    def search(self, pixels: Pixels, known: list[Hand]) -> list[Hand]:
        return self._first_look(pixels, known)[0]

    def _first_look(
        self, pixels: Pixels, known: list[Hand], size: int = PALM_INPUT
    ) -> tuple[list[Hand], Iterator[Square]]:
        """The hands, and the places where there is at least a trace of one."""
        palms = self._palms(Look(pixels, Square.around(pixels), size), replicate=False)
        hands = self._add_hands(known, pixels, palms.hand_squares(_PALM), _PRESENCE)
        # Even beside a clear hand: that one may be resting, while a fist, which scores low, signs.
        hands = self._add_hands(hands, pixels, palms.hand_squares(_FAINT_PALM, up_to=_PALM), _CLEAR_PRESENCE)
        return hands, palms.hand_squares(_TRACE_OF_PALM)

    def _palms(self, look: Look, replicate: bool = True) -> Palms:
        offsets, logits = self._palm_networks[look.size](look.region.render(look.pixels, look.size, replicate))
        return Palms(offsets, logits, look.region, look.size, _TRACE_OF_PALM)

    def _glance(self, frame: Frame) -> tuple[Pixels, list[Hand]] | None:
        """The whole picture at half the usual size, which is enough for large, clear hands."""
        if not self._glance_first:
            return None
        hands, _ = self._first_look(frame.pixels, [], GLANCE_INPUT)
        return (frame.pixels, hands) if hands and not any(_is_shaky(frame, hand) for hand in hands) else None

    def _search_hard(self, frame: Frame) -> tuple[Pixels, list[Hand]]:
        """The hands, and the form of the picture in which they were found."""
        hands, traces = self._first_look(frame.pixels, [])
        best = frame.pixels, hands
        if _surest(hands) >= _SHAKY_PRESENCE:
            return best
        # A shaky hand is often half of one, which another look finds whole.
        for look in second_looks(frame, traces):
            hands = self._add_hands([], look.pixels, self._palms(look).hand_squares(_FAINT_PALM), _CLEAR_PRESENCE)
            if _surest(hands) > _surest(best[1]):
                best = look.pixels, hands
            if _surest(hands) >= _SHAKY_PRESENCE:
                break
        return best

    def _add_hands(self, known: list[Hand], pixels: Pixels, squares: Iterable[Square], presence: float) -> list[Hand]:
        height, width, _ = pixels.shape
        unexplained = (
            square for square in squares if not any(hand.covers(square.x / width, square.y / height) for hand in known)
        )
        hands = list(known)
        for square in islice(unexplained, MAX_HANDS - len(known)):
            hand = self.hand_in(pixels, square)
            if hand.score >= presence and all(overlap(hand.box, other.box) <= _SAME_HAND for other in hands):
                hands.append(hand)
        return hands

    def _reread(self, pixels: Pixels, hand: Hand) -> Hand:
        """A crop placed by the landmarks fits better than one placed by a palm a few pixels wide."""
        height, width, _ = pixels.shape
        again = self.hand_in(pixels, square_from_landmarks(hand.points(width, height)))
        return again if again.score >= min(hand.score, _SHAKY_PRESENCE) else hand

    def hand_in(self, pixels: Pixels, square: Square) -> Hand:
        points, presence, right = self._landmarks(square.render(pixels, LANDMARK_INPUT))
        points = points.reshape(21, 3)
        height, width, _ = pixels.shape
        landmarks = np.empty((21, 3), np.float32)
        landmarks[:, :2] = square.project(points[:, :2], LANDMARK_INPUT) / (width, height)
        landmarks[:, 2] = points[:, 2] * (square.side / LANDMARK_INPUT / _DEPTH_SCALE / width)
        return Hand(landmarks, presence.item(), right.item() >= 0.5)


def _surest(hands: list[Hand]) -> float:
    return max((hand.score for hand in hands), default=0)


def _is_shaky(frame: Frame, hand: Hand) -> bool:
    return hand.score < _SHAKY_PRESENCE or hand.size(frame) < _SMALL_HAND * max(frame.width, frame.height)


def _picture(size: int) -> tuple[Input]:
    return (Input((size, size, 3), "uint8"),)
