"""Matches a frame's hands to the tracks of earlier frames, by position, velocity and handedness."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple, Self

from signserve.hands.hand import Hand
from signserve.media.frame import Picture

# Costs of a match, in hand sizes of distance.
_NEW_TRACK_COST, _HANDEDNESS_COST, _STALE_TRACK_COST = 2.0, 1.0, 1.0
_MAX_EXTRAPOLATION_S = 0.2
# The newest frame's share of a track's handedness. The network's answer for a single frame often flips.
_HANDEDNESS_UPDATE = 0.2


class Track(NamedTuple):
    """Where one hand was last seen, and how it was moving."""

    # Of the palm, as x + yi in the picture's pixels.
    position: complex
    velocity: complex
    time_s: float
    # From -1 for left to 1 for right.
    handedness: float

    @classmethod
    def of(cls, hand: Hand, picture: Picture, time_s: float, before: Self | None) -> Self:
        """Return the track that ends at `hand`, continuing `before` if there is one."""
        position, handedness = hand.palm(picture), _handedness(hand)
        if before is None:
            return cls(position, 0, time_s, handedness)
        velocity = (position - before.position) / max(time_s - before.time_s, 1e-3)
        handedness = (1 - _HANDEDNESS_UPDATE) * before.handedness + _HANDEDNESS_UPDATE * handedness
        return cls(position, (before.velocity + velocity) / 2, time_s, handedness)


def best_slots(tracks: Sequence[Track | None], picture: Picture, hands: list[Hand], time_s: float) -> tuple[int, ...]:
    """Return, for each hand, the index of the track that it continues or starts."""

    def cost(slots: tuple[int, ...]) -> float:
        return sum(_cost(tracks[slot], picture, hand, time_s) for slot, hand in zip(slots, hands, strict=True))

    return min(permutations(range(len(tracks)), len(hands)), key=cost)


def _cost(track: Track | None, picture: Picture, hand: Hand, time_s: float) -> float:
    if track is None:
        return _NEW_TRACK_COST
    unseen_s = time_s - track.time_s
    expected = track.position + track.velocity * min(unseen_s, _MAX_EXTRAPOLATION_S)
    distance = abs(hand.palm(picture) - expected) / max(hand.size(picture), 1e-6)
    # The longer a hand has been away, the less its old position says.
    trust = math.exp(-unseen_s)
    agreement = track.handedness * _handedness(hand)
    return trust * distance + (1 - trust) * _STALE_TRACK_COST - _HANDEDNESS_COST * agreement / 2


def _handedness(hand: Hand) -> float:
    return 0 if hand.is_right is None else 1 if hand.is_right else -1
