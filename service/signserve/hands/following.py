"""Finds the hands in each frame from where they were in the last, with the palm network as a last resort."""

import math
from typing import Protocol

from signserve.hands.crops import square_from_landmarks
from signserve.hands.geometry import Square, overlap
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.hands.retries import legible
from signserve.media.frame import Frame, Pixels

# How often to look for a second hand, and how often to look hard at a view with none.
_SEARCH_EVERY_S, _SECOND_LOOKS_EVERY_S = 0.29, 0.49
# A crop that has slipped off a hand still scores over MediaPipe's 0.5, so a search gets to do better.
_PRESENT, _FIRM = 0.5, 0.7
# A hand that has moved this share of its crop may be partly outside it.
_SLIP = 0.33
_SAME_HAND = 0.6


class Networks(Protocol):
    def detect(self, frame: Frame) -> list[Hand]: ...

    def search(self, pixels: Pixels, known: list[Hand]) -> list[Hand]:
        """`known` and the other hands that one pass of the palm network finds."""

    def hand_in(self, pixels: Pixels, square: Square) -> Hand: ...


class Follower:
    """Finds the hands in one video, given its frames in order, each with its time in seconds."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._hands: list[Hand] = []
        self._searched_s = self._looked_hard_s = -math.inf

    def __call__(self, frame: Frame, time_s: float) -> list[Hand]:
        pixels = legible(frame)
        followed = _distinct([self._follow(pixels, hand) for hand in self._hands])
        hands = [hand for hand in followed if hand.score >= _FIRM]
        slipped = len(hands) < len(self._hands)
        if not hands or slipped or (len(hands) < MAX_HANDS and time_s - self._searched_s >= _SEARCH_EVERY_S):
            self._searched_s = time_s
            hands = _distinct([*self._networks.search(pixels, hands), *followed])
        if not hands and time_s - self._looked_hard_s >= _SECOND_LOOKS_EVERY_S:
            self._looked_hard_s = time_s
            hands = self._networks.detect(frame)
        self._hands = hands
        return hands

    def _follow(self, pixels: Pixels, hand: Hand) -> Hand:
        height, width, _ = pixels.shape
        before = square_from_landmarks(hand.points(width, height))
        found = self._networks.hand_in(pixels, before)
        if found.score >= _PRESENT:
            after = square_from_landmarks(found.points(width, height))
            if math.dist(before[:3], after[:3]) > _SLIP * before.side:
                return self._networks.hand_in(pixels, after)
        return found


def _distinct(hands: list[Hand]) -> list[Hand]:
    """The surest reading of each hand: two crops may have drifted onto one."""
    kept: list[Hand] = []
    for hand in sorted(hands, key=lambda hand: -hand.score):
        if hand.score >= _PRESENT and all(overlap(hand.box, other.box) <= _SAME_HAND for other in kept):
            kept.append(hand)
    return kept[:MAX_HANDS]
