"""Turns the letters read in each frame into text."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from signserve.recognition.decision import Decision, confidence
from signserve.recognition.model import Classification
from signserve.recognition.video.transcript import Sign, Transcript

# From a letter's first frame to the one that commits it. One that is likely but not sure takes longer,
# because a letter left out is as wrong as a wrong one.
_HOLD_S, _DOUBTFUL_HOLD_S, _LIKELY = 0.19, 0.29, 0.4
# Anything shorter than a break is the detector or the model flickering.
_BREAK_S, _SPACE_S = 0.15, 0.69
# What one frame can count for, so that a stalled connection is not a pause.
_LONGEST_FRAME_S = 0.25
# A held letter lasts while it stays this likely, so that M does not waver into MNM.
_STILL_UP = 0.15
_MAX_PENDING_FRAMES = 128

# A bounce goes this many palm lengths away, and comes back to within this share of the furthest that it went.
_BOUNCE, _RETURNED = 0.25, 0.4
# It must start from a hand that has been steady, and be over soon.
_STEADY_S, _LONGEST_BOUNCE_S = 0.15, 0.8


@dataclass
class _TimedClassification:
    time_s: float
    classification: Classification
    # Known once the next frame comes.
    lasted_s: float = 0.0


class Speller(Transcript):
    """Turns per-frame classifications into letters, by committing each one that is held long enough."""

    def __init__(self, signs: list[str]) -> None:
        super().__init__(signs)
        # The frames since the last one of a committed letter.
        self._pending: deque[_TimedClassification] = deque(maxlen=_MAX_PENDING_FRAMES)
        self._last: _TimedClassification | None = None
        self._held: _HeldLetter | None = None
        self._absent_s = 0.0

    def add(self, time_s: float, classification: Classification) -> Sign | None:
        """Take the next frame, and return the letter that it commits, if any.

        That letter's end and mean probability go on changing for as long as it is held.
        """
        self.advance(time_s)
        if classification.decision and self._last and self._last.classification.decision:
            self._absent_s = 0
        seen = self._last = _TimedClassification(time_s, classification)
        if self._held and classification.decision and self._held.is_in(classification.decision):
            self._pending.clear()
            if not self._held.bounced(seen):
                self._held.extend(seen)
                return None
            self._held = None
        self._pending.append(seen)
        return self._commit(classification.decision.best) if classification.decision else None

    def advance(self, time_s: float) -> None:
        """Note that the last frame lasted until `time_s`, which may end a letter or a word."""
        if not (last := self._last):
            return
        last.lasted_s = min(time_s - last.time_s, _LONGEST_FRAME_S)
        if self._held and not self._pending:
            self._held.sign.end_s = last.time_s + last.lasted_s
        elif self._held and sum(seen.lasted_s for seen in self._pending) >= _BREAK_S:
            self._held = None
        if not last.classification.decision:
            self._absent_s += last.lasted_s
            if self._absent_s >= _SPACE_S:
                self.end_word()

    def flush(self) -> Sign | None:
        """End the held letter, so that it can be spelled again. It is committed already, so this returns None."""
        self._held = None
        self._pending.clear()
        return None

    def _commit(self, letter: int) -> Sign | None:
        run, held_s = self._run_of(letter)
        if held_s < _HOLD_S:
            return None
        held = _HeldLetter(run)
        decision = held.sign.decision
        likely = held_s >= _DOUBTFUL_HOLD_S and confidence(decision.probabilities) > _LIKELY
        if decision.best != letter or not (decision.sure or likely):
            return None
        self._held = held
        self._pending.clear()
        return self.write(held.sign)

    def _run_of(self, letter: int) -> tuple[list[_TimedClassification], float]:
        """Return the frames with a hand since the last break in `letter`, and how long it was up in them."""
        run: list[_TimedClassification] = []
        others: list[_TimedClassification] = []
        held_s = 0.0
        for seen in reversed(self._pending):
            decision = seen.classification.decision
            if decision and decision.best == letter:
                run += [*(other for other in others if other.classification.decision), seen]
                others, held_s = [], held_s + seen.lasted_s
            else:
                others.append(seen)
                if sum(other.lasted_s for other in others) >= _BREAK_S:
                    break
        return run[::-1], held_s


class _HeldLetter:
    """A letter that is up: the mean of its frames, and where the hand holds it."""

    def __init__(self, run: list[_TimedClassification]) -> None:
        first, last = run[0], run[-1]
        self._sums = np.sum([_decision(seen).probabilities for seen in run], axis=0)
        self._count = len(run)
        mean = Decision(self._sums / self._count, _decision(last).threshold)
        self.sign = Sign(last.classification, mean, first.time_s, last.time_s)

        self._place, self._settled_s = _place(first), first.time_s
        self._left_s: float | None = None
        self._furthest = 0.0
        for seen in run[1:]:
            self.bounced(seen)
        # Motion on the way to a letter is no bounce.
        if self._left_s is not None:
            self._settle(last)

    def is_in(self, decision: Decision) -> bool:
        letter = self.sign.decision.best
        return decision.best == letter or (decision.probabilities[letter] >= _STILL_UP and not decision.sure)

    def extend(self, seen: _TimedClassification) -> None:
        self.sign.end_s = seen.time_s
        sums = self._sums + _decision(seen).probabilities
        # The letter has been written, so later frames may not outvote it.
        if sums.argmax() == self.sign.decision.best:
            self._sums, self._count = sums, self._count + 1
            self.sign.decision = Decision(sums / self._count, self.sign.decision.threshold)

    def bounced(self, seen: _TimedClassification) -> bool:
        """Return whether the hand has just moved away and come back, which doubles a letter."""
        (centre, size), (home, home_size) = _place(seen), self._place
        away = math.hypot(abs(centre - home) / home_size, 2 * math.log(size / home_size))
        if self._left_s is None:
            if away > _BOUNCE and seen.time_s - self._settled_s > _STEADY_S:
                self._left_s, self._furthest = seen.time_s, away
            elif away > _BOUNCE:
                self._settle(seen)
        elif away < _RETURNED * self._furthest:
            return True
        elif seen.time_s - self._left_s > _LONGEST_BOUNCE_S:
            self._settle(seen)
        else:
            self._furthest = max(self._furthest, away)
        return False

    def _settle(self, seen: _TimedClassification) -> None:
        self._place, self._settled_s, self._left_s = _place(seen), seen.time_s, None


def _decision(seen: _TimedClassification) -> Decision:
    assert seen.classification.decision
    return seen.classification.decision


def _place(seen: _TimedClassification) -> tuple[complex, float]:
    picture, hands, *_ = seen.classification
    return hands[0].palm(picture), max(hands[0].palm_length(picture), 1e-6)
