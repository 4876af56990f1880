"""The text that a clip or a stream spells or signs."""

from dataclasses import dataclass

from signserve.recognition.decision import Verdict
from signserve.recognition.model import Reading
from signserve.recognition.result import Segment


@dataclass
class Sign:
    """A letter or word, and when it was made."""

    # One of its frames.
    reading: Reading
    verdict: Verdict
    start_s: float
    end_s: float


class Transcript:
    def __init__(self, signs: list[str]) -> None:
        self._signs = signs
        self.text = ""
        self._space_due = False

    def write(self, sign: Sign) -> Sign:
        self.text += " " * self._space_due + self._signs[sign.verdict.best]
        self._space_due = False
        return sign

    def end_word(self) -> None:
        """The space is written with the next sign, so that text never ends in one."""
        self._space_due = bool(self.text)

    def segment(self, sign: Sign) -> Segment:
        best = sign.verdict.best
        return Segment(
            label=self._signs[best],
            probability=round(float(sign.verdict.probabilities[best]), 6),
            start_s=round(sign.start_s, 3),
            end_s=round(sign.end_s, 3),
        )
