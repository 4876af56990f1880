"""Accuracy figures for a set of predictions, overall and for each group."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from signserve.store.manifest import NONE_LABEL


class Outcome(NamedTuple):
    """A labelled file, and what a model made of it."""

    path: Path
    label: str
    group: str
    # Best first; empty when no hand was found.
    ranking: list[str]
    ok: bool
    # Of the best label.
    probability: float

    @property
    def right(self) -> bool:
        """Whether the best prediction is the file's label."""
        return self.ranking[:1] == [self.label]


class Score(BaseModel):
    """Accuracy figures, as fractions. A missed hand counts as wrong; null means that there was nothing to measure."""

    samples: int = Field(description="Examples of signs.")
    top1: float | None
    top5: float | None
    missed_hands: float | None
    ok: float | None = Field(description="Signs answered `ok`.")
    ok_right: float | None = Field(description="Of those, the right ones.")
    none_samples: int
    none_ok: float | None = Field(description="Examples of no sign that were answered `ok`.")

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        """Score these outcomes."""
        signs = [outcome for outcome in outcomes if outcome.label != NONE_LABEL]
        others = [outcome for outcome in outcomes if outcome.label == NONE_LABEL]
        return cls(
            samples=len(signs),
            top1=_share([outcome.right for outcome in signs]),
            top5=_share([outcome.label in outcome.ranking[:5] for outcome in signs]),
            missed_hands=_share([not outcome.ranking for outcome in signs]),
            ok=_share([outcome.ok for outcome in signs]),
            ok_right=_share([outcome.right for outcome in signs if outcome.ok]),
            none_samples=len(others),
            none_ok=_share([outcome.ok for outcome in others]),
        )


class Evaluation(Score):
    """The overall score, with one for each group."""

    groups: dict[str, Score]

    @classmethod
    def by_group(cls, outcomes: Sequence[Outcome]) -> Self:
        """Score these outcomes, together and by group."""
        groups = {
            group: Score.of([outcome for outcome in outcomes if outcome.group == group])
            for group in sorted({outcome.group for outcome in outcomes})
        }
        return cls(**dict(Score.of(outcomes)), groups=groups)

    def table(self) -> str:
        """Return the scores as a Markdown table."""
        header = ["Group", "Signs", "Top-1", "Top-5", "Missed hands", "`ok`", "`ok` is right"]
        rows = []
        for name, score in [*self.groups.items(), ("all", self)]:
            shares = (score.top1, score.top5, score.missed_hands, score.ok, score.ok_right)
            if score.samples:
                rows.append([name, str(score.samples), *(percent(share) for share in shares)])
        lines = [markdown_table(header, rows)]
        if self.none_samples:
            lines += ["", f"Of {self.none_samples} examples of no sign, {percent(self.none_ok)} were `ok`."]
        return "\n".join(lines)


def markdown_table(header: list[str], body: list[list[str]]) -> str:
    """Return a Markdown table whose columns are aligned, so that it also reads well in a terminal."""
    rows = [header, ["---"] * len(header), *body]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    padded = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def percent(share: float | None) -> str:
    """Format a fraction as a percentage, or None as a dash."""
    return "-" if share is None else f"{share:.1%}"


def _share(flags: list[bool]) -> float | None:
    return fmean(flags) if flags else None
