"""Scores a loaded model on labelled pictures or clips, by the path that serves it."""

from collections.abc import Sequence
from itertools import chain
from statistics import fmean
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from signserve.errors import DataError, SignserveError
from signserve.hands.take import Take
from signserve.recognition.clips import read_clip
from signserve.recognition.decision import Verdict
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.recognizer import read_file
from signserve.recognition.stopwatch import Stopwatch
from signserve.store.manifest import NONE_LABEL
from signserve.training.dataset import Sample, clips_and_stills
from signserve.training.detections import Detections, View, mention, on_every_core
from signserve.training.takes import Takes


class Outcome(NamedTuple):
    sample: Sample
    # Best first; empty when no hand was found.
    ranking: list[str]
    ok: bool
    # Of the best.
    probability: float = 0.0

    @property
    def right(self) -> bool:
        return self.ranking[:1] == [self.sample.label]


class Score(BaseModel):
    """Fractions. A missed hand counts as wrong; null means that there was nothing to measure."""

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
    def by_group(cls, outcomes: Sequence[Outcome]) -> Self:
        groups = {
            group: Score.of([outcome for outcome in outcomes if outcome.sample.group == group])
            for group in sorted({outcome.sample.group for outcome in outcomes})
        }
        return cls(**dict(Score.of(outcomes)), groups=groups)

    def table(self) -> str:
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


def outcomes_of(model: Model, samples: Sequence[Sample], pipeline: Pipeline) -> list[Outcome]:
    def outcome(sample: Sample, verdict: Verdict | None) -> Outcome:
        if not verdict:
            return Outcome(sample, [], ok=False)
        return Outcome(
            sample, [label for label, _ in model.ranking(verdict)], verdict.sure, float(verdict.probabilities.max())
        )

    def of_picture(sample: Sample, views: list[View]) -> Outcome | None:
        return outcome(sample, model.read(*views[0]).verdict) if views else None

    def of_clip(sample: Sample, takes: list[Take]) -> Outcome | None:
        return outcome(sample, model.read_take(takes[0]).verdict) if takes else None

    def of_spelling(sample: Sample) -> Outcome | None:
        try:
            clip = pipeline.open_clip(read_file(sample.path))
            return outcome(sample, read_clip(model, clip, 0, pipeline.watcher(), Stopwatch()).reading.verdict)
        except SignserveError as error:
            mention(f"Skipping {sample.path}: {error}")
            return None

    if model.manifest.kind == "clip":
        judged = Takes(pipeline, model.manifest).map(of_clip, samples, "Scoring")
    else:
        clips, stills = clips_and_stills(samples)
        judged = chain(
            Detections(pipeline).map(of_picture, stills, "Scoring"),
            on_every_core(of_spelling, clips, "Scoring", pipeline),
        )
    outcomes = [each for each in judged if each]
    if not outcomes:
        raise DataError(f"There is no readable file to score under the labels {', '.join(model.signs)}.")
    return outcomes


def markdown_table(header: list[str], body: list[list[str]]) -> str:
    """Aligned, so that it also reads well in a terminal."""
    rows = [header, ["---"] * len(header), *body]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    padded = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _share(flags: list[bool]) -> float | None:
    return fmean(flags) if flags else None
