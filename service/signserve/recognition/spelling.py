"""Turns the letters read in each frame into text."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from signserve.recognition.decision import Verdict, confidence
from signserve.recognition.model import Reading
from signserve.recognition.transcript import Sign, Transcript

# From a letter's first frame to the one that commits it. One that is likely but not sure takes longer,
# because a letter left out is as wrong as a wrong one.
_HOLD_S, _DOUBTFUL_HOLD_S, _LIKELY = 0.19, 0.29, 0.4
# Anything shorter than a break is the detector or the model flickering.
_BREAK_S, _SPACE_S = 0.15, 0.69
# What one frame can count for, so that a stalled connection is not a pause.
_LONGEST_FRAME_S = 0.25
# A held letter lasts while it stays this likely, so that M does not waver into MNM.
_STILL_UP = 0.15

# In palms.
_BOUNCE = 0.25
_STEADY_S, _LONGEST_BOUNCE_S = 0.15, 0.8


@dataclass
class _Seen:
    time_s: float
    reading: Reading
    # Known once the next frame comes.
    lasted_s: float = 0.0


class Speller(Transcript):
    def __init__(self, signs: list[str]) -> None:
        super().__init__(signs)
        # The frames since the last one of a committed letter.
        self._loose: deque[_Seen] = deque(maxlen=128)
        self._last: _Seen | None = None
        self._held: _Held | None = None
        self._absent_s = 0.0

    def add(self, time_s: float, reading: Reading) -> Sign | None:
        """Returns a letter as it is committed. Its end and its average grow while it stays up."""
        self.advance(time_s)
        if reading.verdict and self._last and self._last.reading.verdict:
            self._absent_s = 0
        seen = self._last = _Seen(time_s, reading)
        if self._held and reading.verdict and self._held.is_in(reading.verdict):
            self._loose.clear()
            if not self._held.bounced(seen):
                self._held.extend(seen)
                return None
            self._held = None
        self._loose.append(seen)
        return self._commit(reading.verdict.best) if reading.verdict else None

    def advance(self, time_s: float) -> None:
        """The last frame lasted until `time_s`."""
        if not (last := self._last):
            return
        last.lasted_s = min(time_s - last.time_s, _LONGEST_FRAME_S)
        if self._held and not self._loose:
            self._held.sign.end_s = last.time_s + last.lasted_s
        elif self._held and sum(seen.lasted_s for seen in self._loose) >= _BREAK_S:
            self._held = None
        if not last.reading.verdict:
            self._absent_s += last.lasted_s
            if self._absent_s >= _SPACE_S:
                self.end_word()

    def flush(self) -> Sign | None:
        """Letters are committed while they are held, so this only lets the last be spelled again."""
        self._held = None
        self._loose.clear()
        return None

    def _commit(self, letter: int) -> Sign | None:
        run, held_s = self._run_of(letter)
        if held_s < _HOLD_S:
            return None
        held = _Held(run)
        verdict = held.sign.verdict
        likely = held_s >= _DOUBTFUL_HOLD_S and confidence(verdict.probabilities) > _LIKELY
        if verdict.best != letter or not (verdict.sure or likely):
            return None
        self._held = held
        self._loose.clear()
        return self.write(held.sign)

    def _run_of(self, letter: int) -> tuple[list[_Seen], float]:
        """The frames with a hand since the last break in `letter`, and how long it was up in them."""
        run: list[_Seen] = []
        others: list[_Seen] = []
        held_s = 0.0
        for seen in reversed(self._loose):
            verdict = seen.reading.verdict
            if verdict and verdict.best == letter:
                run += [*(other for other in others if other.reading.verdict), seen]
                others, held_s = [], held_s + seen.lasted_s
            else:
                others.append(seen)
                if sum(other.lasted_s for other in others) >= _BREAK_S:
                    break
        return run[::-1], held_s


class _Held:
    """A letter that is up: the mean of its frames, and where the hand holds it."""

    def __init__(self, run: list[_Seen]) -> None:
        first, last = run[0], run[-1]
        self._sums = np.sum([_verdict(seen).probabilities for seen in run], axis=0)
        self._count = len(run)
        mean = Verdict(self._sums / self._count, _verdict(last).threshold)
        self.sign = Sign(last.reading, mean, first.time_s, last.time_s)

        self._place, self._settled_s = _place(first), first.time_s
        self._left_s: float | None = None
        self._furthest = 0.0
        for seen in run[1:]:
            self.bounced(seen)
        # Motion on the way to a letter is no bounce.
        if self._left_s is not None:
            self._settle(last)

    def is_in(self, verdict: Verdict) -> bool:
        letter = self.sign.verdict.best
        return verdict.best == letter or (verdict.probabilities[letter] >= _STILL_UP and not verdict.sure)

    def extend(self, seen: _Seen) -> None:
        self.sign.end_s = seen.time_s
        sums = self._sums + _verdict(seen).probabilities
        # The letter has been written, so later frames may not outvote it.
        if sums.argmax() == self.sign.verdict.best:
            self._sums, self._count = sums, self._count + 1
            self.sign.verdict = Verdict(sums / self._count, self.sign.verdict.threshold)

    def bounced(self, seen: _Seen) -> bool:
        """Whether the hand has just come back from a quick trip. One that only moves elsewhere has not."""
        (centre, size), (home, home_size) = _place(seen), self._place
        away = math.hypot(abs(centre - home) / home_size, 2 * math.log(size / home_size))
        if self._left_s is None:
            if away > _BOUNCE and seen.time_s - self._settled_s > _STEADY_S:
                self._left_s, self._furthest = seen.time_s, away
            elif away > _BOUNCE:
                self._settle(seen)
        elif away < 0.4 * self._furthest:
            return True
        elif seen.time_s - self._left_s > _LONGEST_BOUNCE_S:
            self._settle(seen)
        else:
            self._furthest = max(self._furthest, away)
        return False

    def _settle(self, seen: _Seen) -> None:
        self._place, self._settled_s, self._left_s = _place(seen), seen.time_s, None


def _verdict(seen: _Seen) -> Verdict:
    assert seen.reading.verdict
    return seen.reading.verdict


def _place(seen: _Seen) -> tuple[complex, float]:
    picture, hands, *_ = seen.reading
    return hands[0].palm(picture), max(hands[0].palm_length(picture), 1e-6)
