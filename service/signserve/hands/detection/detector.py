"""The hand detector: MediaPipe's palm and landmark networks, run by our own runtime."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from signserve.hands.detection.crops import square_from_landmarks
from signserve.hands.detection.palms import LOW_RESOLUTION_INPUT, PALM_INPUT, Palms
from signserve.hands.detection.passes import DARK_HIGHLIGHT, DetectionPass, brightened, retry_passes
from signserve.hands.detection.weights import hand_weights
from signserve.hands.geometry import Square, overlap
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Frame, Pixels
from signserve.runtime import Input, ModuleSpec, Runtime

LANDMARK_INPUT = 224

# The first pass uses MediaPipe's own thresholds. Retries accept a fainter palm, so they ask the
# landmark network to be surer.
_PALM, _PRESENCE = 0.5, 0.5
_FAINT_PALM, _CLEAR_PRESENCE = 0.15, 0.7
_CANDIDATE_PALM = 0.05

# A hand below either of these is weak, and its landmarks are refined. On ordinary pictures that would gain nothing.
_STRONG_PRESENCE, _SMALL_HAND = 0.95, 1 / 8

# Two boxes that overlap by more than this are one hand.
_SAME_HAND = 0.5
# MediaPipe divides the network's depth by this to bring it to x's scale.
_DEPTH_SCALE = 0.4


class Detector:
    """Finds up to two hands in a picture. Any thread may call it.

    With `low_resolution_first`, it tries a cheaper pass before the full search.
    """

    def __init__(self, runtime: Runtime, cache_dir: Path, low_resolution_first: bool = False) -> None:
        self._low_resolution_first = low_resolution_first
        weights = hand_weights(cache_dir)
        landmarks = ModuleSpec(
            "signserve.networks.mediapipe.hand_landmarks:landmark_network",
            weights.landmark,
            _picture(LANDMARK_INPUT),
            int8_builder="signserve.networks.mediapipe.hand_landmarks:landmark_network_in_int8",
        )
        # The palm network has no 8-bit form: that is hardly quicker, and twice as far from MediaPipe's answers.
        palms = {
            size: ModuleSpec("signserve.networks.mediapipe.tflite_graph:TfliteGraph", weights.palm, _picture(size))
            for size in (PALM_INPUT, LOW_RESOLUTION_INPUT)
        }
        self._landmarks, *runners = runtime.load([landmarks, *palms.values()])
        self._palm_networks = dict(zip(palms, runners, strict=True))

    @property
    def engines(self) -> list[str]:
        """How each of its networks runs, such as `openvino-bf16`."""
        return [runner.engine for runner in (self._landmarks, *self._palm_networks.values())]

    def detect(self, frame: Frame) -> list[Hand]:
        """Return the hands in a frame, retrying with other views of it if none is clear."""
        pixels, hands = self._low_resolution_pass(frame) or self._search_with_retries(frame)
        dark = bool(hands) and frame.highlight() < DARK_HIGHLIGHT
        if dark:
            pixels = brightened(frame)
        return [self._refine(pixels, hand) if dark or _is_weak(frame, hand) else hand for hand in hands]

    def search(self, pixels: Pixels, known: list[Hand]) -> list[Hand]:
        """Return `known` together with the other hands that one pass of the palm network finds."""
        return self._first_pass(pixels, known)[0]

    def _first_pass(
        self, pixels: Pixels, known: list[Hand], size: int = PALM_INPUT
    ) -> tuple[list[Hand], Iterator[Square]]:
        """Return the hands in the whole picture, and the squares in which one may faintly be."""
        palms = self._palms(DetectionPass(pixels, Square.around(pixels), size), replicate=False)
        hands = self._add_hands(known, pixels, palms.hand_squares(_PALM), _PRESENCE)
        # Even beside a clear hand: that one may be resting, while a fist, which scores low, signs.
        hands = self._add_hands(hands, pixels, palms.hand_squares(_FAINT_PALM, up_to=_PALM), _CLEAR_PRESENCE)
        return hands, palms.hand_squares(_CANDIDATE_PALM)

    def _palms(self, detection_pass: DetectionPass, replicate: bool = True) -> Palms:
        pixels, region, size = detection_pass
        offsets, logits = self._palm_networks[size](region.render(pixels, size, replicate))
        return Palms(offsets, logits, region, size, _CANDIDATE_PALM)

    def _low_resolution_pass(self, frame: Frame) -> tuple[Pixels, list[Hand]] | None:
        """Search at half the usual size, and return the result only if its hands are large and clear."""
        if not self._low_resolution_first:
            return None
        hands, _ = self._first_pass(frame.pixels, [], LOW_RESOLUTION_INPUT)
        return (frame.pixels, hands) if hands and not any(_is_weak(frame, hand) for hand in hands) else None

    def _search_with_retries(self, frame: Frame) -> tuple[Pixels, list[Hand]]:
        """Return the form of the picture that shows the hands best, and those hands."""
        hands, candidates = self._first_pass(frame.pixels, [])
        best = frame.pixels, hands
        if _best_score(hands) >= _STRONG_PRESENCE:
            return best
        # A weak hand is often half of one, which another pass finds whole.
        for retry in retry_passes(frame, candidates):
            hands = self._add_hands([], retry.pixels, self._palms(retry).hand_squares(_FAINT_PALM), _CLEAR_PRESENCE)
            if _best_score(hands) > _best_score(best[1]):
                best = retry.pixels, hands
            if _best_score(hands) >= _STRONG_PRESENCE:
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

    def _refine(self, pixels: Pixels, hand: Hand) -> Hand:
        """Read a hand again from a crop placed by its landmarks, which fits better than one placed by its palm."""
        height, width, _ = pixels.shape
        again = self.hand_in(pixels, square_from_landmarks(hand.points(width, height)))
        return again if again.score >= min(hand.score, _STRONG_PRESENCE) else hand

    def hand_in(self, pixels: Pixels, square: Square) -> Hand:
        """Run the landmark network on one square. The hand's score says whether a hand is there at all."""
        points, presence, right = self._landmarks(square.render(pixels, LANDMARK_INPUT))
        points = points.reshape(21, 3)
        height, width, _ = pixels.shape
        landmarks = np.empty((21, 3), np.float32)
        landmarks[:, :2] = square.project(points[:, :2], LANDMARK_INPUT) / (width, height)
        landmarks[:, 2] = points[:, 2] * (square.side / LANDMARK_INPUT / _DEPTH_SCALE / width)
        return Hand(landmarks, presence.item(), right.item() >= 0.5)


def _best_score(hands: list[Hand]) -> float:
    return max((hand.score for hand in hands), default=0)


def _is_weak(frame: Frame, hand: Hand) -> bool:
    return hand.score < _STRONG_PRESENCE or hand.size(frame) < _SMALL_HAND * max(frame.width, frame.height)


def _picture(size: int) -> tuple[Input]:
    return (Input((size, size, 3), "uint8"),)
