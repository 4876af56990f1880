"""Sequences of tracked frames, and the part of one in which the hands sign."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Picture, thumbnail

_MAX_FRAMES = 64
# In hand sizes: more than a resting hand's landmarks wander, less than a sign moves them.
MOTION_THRESHOLD = 0.12
# The pose that a sign starts or ends in is part of it, and a twitch is not the whole of one.
_KEPT_REST_S, _SHORTEST_SIGN_S = 0.25, 1.3


@dataclass(frozen=True, slots=True)
class TrackedFrame:
    """One frame of a video, with each hand in the slot that it keeps from frame to frame."""

    time_s: float
    picture: Picture
    # A slot for each of the two hands, which is None while that hand is out of view.
    pair: tuple[Hand | None, ...]

    @property
    def hands(self) -> list[Hand]:
        """The hands that are in view."""
        return [hand for hand in self.pair if hand]


# In order of time, with a hand in the first and the last.
type HandSequence = Sequence[TrackedFrame]


class SequenceBuffer:
    """Holds a bounded number of tracked frames, with pictures of at most `side` pixels, or none for 0."""

    def __init__(self, side: int) -> None:
        self._side = side
        self.frames: list[TrackedFrame] = []
        # How much the hands move from each frame to the next.
        self._changes: list[float] = []

    def add(self, tracked: TrackedFrame) -> None:
        """Append a frame, unless no hand has been seen yet."""
        if not (self.frames or tracked.hands):
            return
        if self.frames:
            self._changes.append(_change(self.frames[-1], tracked))
        self.frames.append(replace(tracked, picture=thumbnail(tracked.picture, self._side)))
        if len(self.frames) > _MAX_FRAMES:
            # Dropping the frame most like its neighbours keeps a short sign whole in a long clip.
            redundant = 1 + int(np.argmin(np.add(self._changes[:-1], self._changes[1:])))
            del self.frames[redundant]
            self._changes[redundant - 1 : redundant + 1] = [_change(self.frames[redundant - 1], self.frames[redundant])]

    def forget_before(self, time_s: float) -> None:
        """Drop the frames before this time."""
        count = bisect_left(self.frames, time_s, key=_time)
        del self.frames[:count], self._changes[:count]


def signing_part(frames: Sequence[TrackedFrame]) -> HandSequence:
    """Return the frames without the rest at either end, whether the hands spend it out of view or lying still."""
    # A hand in one frame and neither of its neighbours is something that the detector mistook.
    seen = [
        tracked
        for index, tracked in enumerate(frames)
        if tracked.hands
        and sum(bool(each.hands) for each in frames[max(index - 1, 0) : index + 2]) >= min(2, len(frames))
    ]
    if not seen:
        return []
    start, end = seen[0].time_s, seen[-1].time_s
    first_motion, last_motion = _last_at_rest(seen), _last_at_rest(seen[::-1])
    # A sign that barely moves is kept whole.
    if first_motion is not None and last_motion is not None:
        start, end = sorted((first_motion, last_motion))
        margin = max(_KEPT_REST_S, (_SHORTEST_SIGN_S - (end - start)) / 2)
        start, end = start - margin, end + margin
    kept = [tracked.time_s for tracked in seen if start <= tracked.time_s <= end]
    return [tracked for tracked in frames if kept[0] <= tracked.time_s <= kept[-1]]


def frames_at(sequence: HandSequence, times: Iterable[float]) -> list[TrackedFrame]:
    """Return the frame nearest to each time."""
    known = np.array([tracked.time_s for tracked in sequence])
    return [sequence[int(np.abs(known - time).argmin())] for time in times]


def spread_over(sequence: HandSequence, count: int) -> list[TrackedFrame]:
    """Return `count` frames spaced evenly in time, so that the frame rate does not matter."""
    start, end = sequence[0].time_s, sequence[-1].time_s
    return frames_at(sequence, np.linspace(start, end, count) if count > 1 else [(start + end) / 2])


def movement(picture: Picture, before: Hand, after: Hand) -> float:
    """Return how far a hand's joints moved, in hand sizes. The root mean square lets two fingers count."""
    steps = (after.landmarks - before.landmarks)[:, :2] * (picture.width, picture.height)
    return float(np.sqrt(np.square(steps).sum() / len(steps)) / max(before.size(picture), after.size(picture), 1e-6))


def _last_at_rest(seen: Sequence[TrackedFrame]) -> float | None:
    """Return the time of the last frame before a hand leaves its first pose, or None if no hand does."""
    # For each hand, its first pose and when it was last seen in it.
    rests: list[tuple[Hand, float] | None] = [None] * MAX_HANDS
    for tracked in seen:
        for slot, (hand, rest) in enumerate(zip(tracked.pair, rests, strict=True)):
            if hand and rest and movement(tracked.picture, rest[0], hand) > MOTION_THRESHOLD:
                return rest[1]
            if hand:
                rests[slot] = (rest[0] if rest else hand, tracked.time_s)
    return None


def _change(before: TrackedFrame, after: TrackedFrame) -> float:
    return sum(
        movement(after.picture, first, second) if first and second else MOTION_THRESHOLD * (first is not second)
        for first, second in zip(before.pair, after.pair, strict=True)
    )


def _time(tracked: TrackedFrame) -> float:
    return tracked.time_s
