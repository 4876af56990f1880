"""A stretch of time in which hands were tracked, and the part of it in which they sign."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from signserve.hands.hand import MAX_HANDS, Hand
from signserve.hands.tracking import Pair
from signserve.media.frame import Picture, thumbnail

_MOST_MOMENTS = 64
# In hand sizes: more than a resting hand's landmarks wander, less than a sign moves them.
STIRRING = 0.12
# The pose that a sign starts or ends in is part of it, and a twitch is not the whole of one.
_KEPT_REST_S, _SHORTEST_SIGN_S = 0.25, 1.3


@dataclass(frozen=True, slots=True)
class Moment:
    time_s: float
    picture: Picture
    pair: Pair

    @property
    def hands(self) -> list[Hand]:
        return [hand for hand in self.pair if hand]


# In order of time, with a hand in the first and the last.
type Take = Sequence[Moment]


class Recorder:
    """Holds a bounded number of moments, with pictures of at most `side` pixels, or none for 0."""

    def __init__(self, side: int) -> None:
        self._side = side
        self.moments: list[Moment] = []
        # From each moment to the next.
        self._changes: list[float] = []

    def add(self, moment: Moment) -> None:
        if not (self.moments or moment.hands):
            return
        if self.moments:
            self._changes.append(_change(self.moments[-1], moment))
        self.moments.append(replace(moment, picture=thumbnail(moment.picture, self._side)))
        if len(self.moments) > _MOST_MOMENTS:
            # Dropping the moment most like its neighbours keeps a short sign whole in a long clip.
            dull = 1 + int(np.argmin(np.add(self._changes[:-1], self._changes[1:])))
            del self.moments[dull]
            self._changes[dull - 1 : dull + 1] = [_change(self.moments[dull - 1], self.moments[dull])]

    def forget_before(self, time_s: float) -> None:
        count = bisect_left(self.moments, time_s, key=_time)
        del self.moments[:count], self._changes[:count]


def signing_part(moments: Sequence[Moment]) -> Take:
    """Without the rest at either end, whether the hands spend it out of view or lying still."""
    # A hand in one frame and neither of its neighbours is something that the detector mistook.
    seen = [
        moment
        for index, moment in enumerate(moments)
        if moment.hands
        and sum(bool(each.hands) for each in moments[max(index - 1, 0) : index + 2]) >= min(2, len(moments))
    ]
    if not seen:
        return []
    start, end = seen[0].time_s, seen[-1].time_s
    first_stir, last_stir = _last_at_rest(seen), _last_at_rest(seen[::-1])
    # A sign that barely moves is kept whole.
    if first_stir is not None and last_stir is not None:
        start, end = sorted((first_stir, last_stir))
        margin = max(_KEPT_REST_S, (_SHORTEST_SIGN_S - (end - start)) / 2)
        start, end = start - margin, end + margin
    kept = [moment.time_s for moment in seen if start <= moment.time_s <= end]
    return [moment for moment in moments if kept[0] <= moment.time_s <= kept[-1]]


def moments_at(take: Take, times: Iterable[float]) -> list[Moment]:
    """The nearest to each time."""
    known = np.array([moment.time_s for moment in take])
    return [take[int(np.abs(known - time).argmin())] for time in times]


def spread_over(take: Take, count: int) -> list[Moment]:
    """Evenly in time, so that the frame rate does not matter."""
    start, end = take[0].time_s, take[-1].time_s
    return moments_at(take, np.linspace(start, end, count) if count > 1 else [(start + end) / 2])


def movement(picture: Picture, before: Hand, after: Hand) -> float:
    """How far the joints went, in hand sizes. The root mean square lets two fingers count."""
    steps = (after.landmarks - before.landmarks)[:, :2] * (picture.width, picture.height)
    return float(np.sqrt(np.square(steps).sum() / len(steps)) / max(before.size(picture), after.size(picture), 1e-6))


def _last_at_rest(seen: Sequence[Moment]) -> float | None:
    """The time of the last moment before a hand leaves its first pose; None if none does."""
    # For each hand, its first pose and when it was last seen in it.
    rests: list[tuple[Hand, float] | None] = [None] * MAX_HANDS
    for moment in seen:
        for slot, (hand, rest) in enumerate(zip(moment.pair, rests, strict=True)):
            if hand and rest and movement(moment.picture, rest[0], hand) > STIRRING:
                return rest[1]
            if hand:
                rests[slot] = (rest[0] if rest else hand, moment.time_s)
    return None


def _change(before: Moment, after: Moment) -> float:
    return sum(
        movement(after.picture, first, second) if first and second else STIRRING * (first is not second)
        for first, second in zip(before.pair, after.pair, strict=True)
    )


def _time(moment: Moment) -> float:
    return moment.time_s
