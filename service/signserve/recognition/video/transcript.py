"""The text that a clip or a stream spells or signs."""

from dataclasses import dataclass
from statistics import median

from signserve.recognition.decision import Decision
from signserve.recognition.model import Classification
from signserve.recognition.result import Segment

# In characters, as Arabic's lam-alif has. A vocabulary of mostly longer labels is words, which get spaces between them.
_LONGEST_LETTER = 2


@dataclass
class Sign:
    """A letter or word, and when it was made."""

    # One of its frames.
    classification: Classification
    decision: Decision
    start_s: float
    end_s: float


class Transcript:
    """The growing text of one clip or stream. Subclasses decide when a sign is written."""

    def __init__(self, signs: list[str]) -> None:
        self._signs = signs
        self._are_words = median(map(len, signs)) > _LONGEST_LETTER
        self.text = ""
        self._space_due = False

    def write(self, sign: Sign) -> Sign:
        """Append a sign's label to the text, and return the sign."""
        self.text += " " * self._space_due + self._signs[sign.decision.best]
        self._space_due = self._are_words
        return sign

    def end_word(self) -> None:
        """Put a space before the next sign. The text itself never ends in one."""
        self._space_due = bool(self.text)

    def segment(self, sign: Sign) -> Segment:
        """Describe a sign for the result."""
        best = sign.decision.best
        return Segment(
            label=self._signs[best],
            probability=round(float(sign.decision.probabilities[best]), 6),
            start_s=round(sign.start_s, 3),
            end_s=round(sign.end_s, 3),
        )
