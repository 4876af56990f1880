"""An evaluation in depth: each label, the confusions, the calibration, and the change from another version."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Self

from pydantic import BaseModel, Field

from signserve.evaluation.scores import Evaluation, Outcome, markdown_table, percent
from signserve.recognition.result import ModelId, is_none
from signserve.store.manifest import NONE_LABEL

_BINS = 10


class LabelScore(BaseModel):
    """The precision, the recall and the confusions of one label."""

    samples: int
    precision: float | None = Field(description="Null for a label that was never the best prediction.")
    recall: float | None
    f1: float
    # How often each label was the best prediction for it. What is left of `samples` had no hand.
    read_as: dict[str, int]


class Bin(BaseModel):
    """The answers whose best probability lay in one tenth."""

    samples: int
    probability: float
    right: float


class Analysis(Evaluation):
    """Everything that `signserve evaluate` reports of one model."""

    model: ModelId
    labels: dict[str, LabelScore]
    reliability: list[Bin]
    calibration_error: float | None = Field(description="The mean gap between probability and being right.")
    against: Comparison | None = Field(None, exclude_if=is_none)

    @classmethod
    def of_model(cls, model: ModelId, outcomes: Sequence[Outcome]) -> Self:
        """Analyse one model's outcomes."""
        signs = [outcome for outcome in outcomes if outcome.label != NONE_LABEL]
        # With the examples of no sign, on which any probability is misplaced.
        bins = _reliability([outcome for outcome in outcomes if outcome.ranking])
        gaps = [abs(each.probability - each.right) for each in bins]
        return cls(
            **dict(Evaluation.by_group(outcomes)),
            model=model,
            labels=_label_scores(signs),
            reliability=bins,
            calibration_error=fmean(gaps, [each.samples for each in bins]) if bins else None,
        )

    def text(self) -> str:
        """Return the analysis as Markdown."""
        rows = [
            [label, str(score.samples), percent(score.precision), percent(score.recall), percent(score.f1)]
            for label, score in self.labels.items()
        ]
        parts = [
            self.table(),
            markdown_table(["Label", "Signs", "Precision", "Recall", "F1"], rows),
            f"Calibration error: {percent(self.calibration_error)}.",
        ]
        if self.against:
            parts += [self.against.summary(), self.against.other.table()]
        return "\n\n".join(parts)


class Comparison(BaseModel):
    """How a model did against another, on the same files."""

    other: Analysis
    gained: int = Field(description="Signs read rightly, which the other version read wrongly.")
    lost: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], other: ModelId, others: Sequence[Outcome]) -> Self:
        """Compare a model's outcomes with those of `other`."""
        ours, theirs = ({outcome.path for outcome in each if outcome.right} for each in (outcomes, others))
        return cls(other=Analysis.of_model(other, others), gained=len(ours - theirs), lost=len(theirs - ours))

    def summary(self) -> str:
        """Return the gains and losses as one sentence."""
        return f"Against {self.other.model.name}:{self.other.model.version}: {self.gained} gained, {self.lost} lost."


def _label_scores(signs: Sequence[Outcome]) -> dict[str, LabelScore]:
    given = Counter(outcome.label for outcome in signs)
    predicted = Counter(outcome.ranking[0] for outcome in signs if outcome.ranking)
    scores = {}
    for label in sorted(given | predicted):
        read_as = Counter(outcome.ranking[0] for outcome in signs if outcome.ranking and outcome.label == label)
        right = read_as[label]
        scores[label] = LabelScore(
            samples=given[label],
            precision=right / predicted[label] if predicted[label] else None,
            recall=right / given[label] if given[label] else None,
            f1=2 * right / (given[label] + predicted[label]),
            read_as=dict(read_as),
        )
    return scores


def _reliability(read: Sequence[Outcome]) -> list[Bin]:
    bins: list[list[Outcome]] = [[] for _ in range(_BINS)]
    for outcome in read:
        bins[min(int(outcome.probability * _BINS), _BINS - 1)].append(outcome)
    return [
        Bin(
            samples=len(members),
            probability=fmean(each.probability for each in members),
            right=fmean(each.right for each in members),
        )
        for members in bins
        if members
    ]
