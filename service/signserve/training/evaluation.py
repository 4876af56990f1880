"""Scores a loaded model on labelled pictures, by the path that serves it."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from signserve.errors import DataError
from signserve.recognition.model import Model
from signserve.store.manifest import NONE_LABEL
from signserve.training.dataset import Sample
from signserve.training.detections import Detections, View


class Outcome(NamedTuple):
    sample: Sample
    # Best first; empty when no hand was found.
    ranking: list[str]
    ok: bool

    @property
    def right(self) -> bool:
        return self.ranking[:1] == [self.sample.label]


class Score(BaseModel):
    """Fractions. A missed hand counts as wrong; null means that there was nothing to measure."""

    samples: int = Field(description="Pictures of signs.")
    top1: float | None
    top5: float | None
    missed_hands: float | None
    ok: float | None = Field(description="Signs answered `ok`.")
    ok_right: float | None = Field(description="Of those, the right ones.")
    none_samples: int
    none_ok: float | None = Field(description="Pictures of no sign that were answered `ok`.")

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Score":
        signs = [outcome for outcome in outcomes if outcome.sample.label != NONE_LABEL]
        others = [outcome for outcome in outcomes if outcome.sample.label == NONE_LABEL]
        return cls(
            samples=len(signs),
            top1=_share([outcome.right for outcome in signs]),
            top5=_share([outcome.sample.label in outcome.ranking[:5] for outcome in signs]),
            missed_hands=_share([not outcome.ranking for outcome in signs]),
            ok=_share([outcome.ok for outcome in signs]),
            ok_right=_share([outcome.right for outcome in signs if outcome.ok]),
            none_samples=len(others),
            none_ok=_share([outcome.ok for outcome in others]),
        )


class Evaluation(Score):
    groups: dict[str, Score]

    @classmethod
    def by_group(cls, outcomes: Sequence[Outcome]) -> "Evaluation":
        groups = {
            group: Score.of([outcome for outcome in outcomes if outcome.sample.group == group])
            for group in sorted({outcome.sample.group for outcome in outcomes})
        }
        return cls(**dict(Score.of(outcomes)), groups=groups)

    def table(self) -> str:
        """In Markdown, which also reads well in a terminal."""
        header = ["Group", "Signs", "Top-1", "Top-5", "Missed hands", "`ok`", "`ok` is right"]
        rows = [header, ["---"] * len(header)]
        for name, score in [*self.groups.items(), ("all", self)]:
            shares = (score.top1, score.top5, score.missed_hands, score.ok, score.ok_right)
            if score.samples:
                rows.append([name, str(score.samples), *(percent(share) for share in shares)])
        widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        if self.none_samples:
            lines += ["", f"Of {self.none_samples} pictures of no sign, {percent(self.none_ok)} were `ok`."]
        return "\n".join(lines)


def outcomes_of(model: Model, samples: Sequence[Sample], detections: Detections) -> list[Outcome]:
    def judge(sample: Sample, views: list[View]) -> Outcome | None:
        if not views:
            return None
        readings = model.read(*views[0])
        if not readings:
            return Outcome(sample, [], ok=False)
        ranking = [model.signs[index] for index in np.argsort(-readings[0].probabilities)]
        return Outcome(sample, ranking, readings[0].sure)

    outcomes = [outcome for outcome in detections.map(judge, samples, "Scoring") if outcome]
    if not outcomes:
        raise DataError(f"There is no readable picture to score under the labels {', '.join(model.signs)}.")
    return outcomes


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _share(flags: list[bool]) -> float | None:
    return fmean(flags) if flags else None
