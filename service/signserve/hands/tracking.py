"""Keeps each of two hands in its own place from frame to frame."""

import math
from dataclasses import dataclass
from itertools import permutations

from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Picture

# One entry for each of the two hands, None while it is out of view.
type Pair = tuple[Hand | None, ...]

# Costs of a match, in hand sizes of distance.
_NEW_HAND, _OTHER_SIDE, _FORGOTTEN = 2.0, 1.0, 1.0
_LONGEST_COAST_S = 0.2


@dataclass
class _Trace:
    place: complex
    velocity: complex
    time_s: float
    # From -1 for left to 1 for right. The network's word for a single frame often flips.
    side: float


class Tracker:
    def __init__(self) -> None:
        self._traces: list[_Trace | None] = [None] * MAX_HANDS

    def pair(self, picture: Picture, hands: list[Hand], time_s: float) -> Pair:
        def cost(slots: tuple[int, ...]) -> float:
            return sum(
                _cost(self._traces[slot], picture, hand, time_s) for slot, hand in zip(slots, hands, strict=True)
            )

        pair: list[Hand | None] = [None] * MAX_HANDS
        for slot, hand in zip(min(permutations(range(MAX_HANDS), len(hands)), key=cost), hands, strict=True):
            pair[slot] = hand
            self._traces[slot] = _advanced(self._traces[slot], hand.palm(picture), _side(hand), time_s)
        return tuple(pair)


def _cost(trace: _Trace | None, picture: Picture, hand: Hand, time_s: float) -> float:
    if trace is None:
        return _NEW_HAND
    unseen_s = time_s - trace.time_s
    expected = trace.place + trace.velocity * min(unseen_s, _LONGEST_COAST_S)
    distance = abs(hand.palm(picture) - expected) / max(hand.size(picture), 1e-6)
    # The longer a hand has been away, the less its old place says.
    trust = math.exp(-unseen_s)
    return trust * distance + (1 - trust) * _FORGOTTEN - _OTHER_SIDE * trace.side * _side(hand) / 2


def _advanced(trace: _Trace | None, place: complex, side: float, time_s: float) -> _Trace:
    if trace is None:
        return _Trace(place, 0, time_s, side)
    velocity = (place - trace.place) / max(time_s - trace.time_s, 1e-3)
    return _Trace(place, (trace.velocity + velocity) / 2, time_s, 0.8 * trace.side + 0.2 * side)


def _side(hand: Hand) -> float:
    return 0 if hand.is_right is None else 1 if hand.is_right else -1
