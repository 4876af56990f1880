"""The hand tracker, which finds each frame's hands from where they were in the frame before."""

import math

from signserve.hands.detection.crops import square_from_landmarks
from signserve.hands.detection.detector import Detector, distinct
from signserve.hands.detection.landmarks import FIRM
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.hands.tracking.matching import Track, best_slots
from signserve.hands.tracking.sequence import TrackedFrame
from signserve.media.frame import Frame, Picture, Pixels

# How often to search for a second hand, and how often to run every pass on a view with no hand.
_SEARCH_EVERY_S, _FULL_SEARCH_EVERY_S = 0.29, 0.49


class HandTracker:
    """Follows up to two hands through one clip or stream, and keeps each in its own slot.

    It is quicker than detecting every frame, because the palm network runs only when a hand is lost or may be new.
    Give it the frames in order.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._hands: list[Hand] = []
        self._tracks: list[Track | None] = [None] * MAX_HANDS
        self._searched_s = self._fully_searched_s = -math.inf

    def track(self, frame: Frame, time_s: float) -> TrackedFrame:
        """Find the hands in the next frame, and put each in its slot."""
        pixels = frame.pixels
        followed = distinct([self._follow(pixels, hand) for hand in self._hands])
        hands = [hand for hand in followed if hand.score >= FIRM]
        slipped = len(hands) < len(self._hands)
        if not hands or slipped or (len(hands) < MAX_HANDS and time_s - self._searched_s >= _SEARCH_EVERY_S):
            self._searched_s = time_s
            hands = distinct([*self._detector.search(pixels, hands), *followed])
        if not hands and time_s - self._fully_searched_s >= _FULL_SEARCH_EVERY_S:
            self._fully_searched_s = time_s
            hands = self._detector.detect(frame, MAX_HANDS).hands
        self._hands = hands
        return self.match(frame, hands, time_s)

    def match(self, picture: Picture, hands: list[Hand], time_s: float) -> TrackedFrame:
        """Put hands that are already found, such as a client's landmarks, in their slots."""
        pair: list[Hand | None] = [None] * MAX_HANDS
        for slot, hand in zip(best_slots(self._tracks, picture, hands, time_s), hands, strict=True):
            pair[slot] = hand
            self._tracks[slot] = Track.of(hand, picture, time_s, before=self._tracks[slot])
        return TrackedFrame(time_s, picture, tuple(pair))

    def _follow(self, pixels: Pixels, hand: Hand) -> Hand:
        height, width, _ = pixels.shape
        return self._detector.read(pixels, square_from_landmarks(hand.points(width, height)))
