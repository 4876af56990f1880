"""Runs a model over labelled files, by the path that serves it, for `signserve.evaluation` to score."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from signserve.errors import DataError, SignserveError
from signserve.evaluation.analysis import Analysis, Comparison
from signserve.evaluation.report import write_report
from signserve.evaluation.scores import Outcome
from signserve.hands import HandTracker
from signserve.hands.tracking.sequence import HandSequence
from signserve.media.files import read_file
from signserve.recognition.decision import Decision
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.video.clips import classify_clip
from signserve.registry.registry import Registry
from signserve.runtime import open_runtime
from signserve.settings import Settings
from signserve.store.manifest import NONE_LABEL
from signserve.training.data.dataset import Sample, clips_and_stills, find_by_folder
from signserve.training.data.detections import Detections, View
from signserve.training.data.labels import with_one_spelling
from signserve.training.data.names import may_mean_no_hand
from signserve.training.data.progress import parallel_map, warn_once
from signserve.training.data.sequences import Sequences

log = logging.getLogger(__name__)


def evaluate(
    reference: str,
    folders: Sequence[Path],
    against: str | None,
    report: Path | None,
    skipped_labels: Sequence[str],
    settings: Settings,
) -> Analysis:
    """Score a stored model on these folders, optionally against another, and optionally write a report."""
    samples = [sample for _, own in find_by_folder(folders) for sample in own]
    runtime = open_runtime(settings.device, settings.cache_dir)
    registry = Registry(settings, runtime)
    model, other = registry.load(reference), registry.load(against) if against else None
    pipeline = Pipeline(settings, runtime)
    samples = _as_labelled_by(model, samples, skipped_labels)
    if foreign := {sample.label for sample in samples} - {*model.signs, NONE_LABEL}:
        log.warning("Not scored, since %s lacks them: %s", reference, ", ".join(sorted(foreign)))
    known = [sample for sample in samples if sample.label not in foreign]

    outcomes = outcomes_of(model, known, pipeline)
    analysis = Analysis.of_model(model.identity, outcomes)
    if other:
        analysis.against = Comparison.of(outcomes, other.identity, outcomes_of(other, known, pipeline))
    if report:
        write_report(report, analysis, outcomes, model.manifest, pipeline)
    return analysis


def _as_labelled_by(model: Model, samples: list[Sample], skipped_labels: Sequence[str]) -> list[Sample]:
    """Return the samples that are not skipped, with their labels as the model spells them."""
    spelled = with_one_spelling([sample for sample in samples if sample.label not in skipped_labels], model.signs)
    return [
        replace(sample, label=NONE_LABEL)
        if may_mean_no_hand(sample.label) and sample.label not in model.signs
        else sample
        for sample in spelled
        if sample.label not in skipped_labels
    ]


def outcomes_of(model: Model, samples: Sequence[Sample], pipeline: Pipeline) -> list[Outcome]:
    """Return what a model makes of each sample. A file that cannot be read is reported and left out."""

    def outcome(sample: Sample, decision: Decision | None) -> Outcome:
        missed = Outcome(sample.path, sample.label, sample.group, ranking=[], ok=False, probability=0)
        if not decision:
            return missed
        ranking = [label for label, _ in model.ranking(decision)]
        return missed._replace(ranking=ranking, ok=decision.sure, probability=float(decision.probabilities.max()))

    def of_picture(sample: Sample, views: list[View]) -> Outcome | None:
        return outcome(sample, model.classify(*views[0]).decision) if views else None

    def of_clip(sample: Sample, sequences: list[HandSequence]) -> Outcome | None:
        return outcome(sample, model.classify_sequence(sequences[0]).decision) if sequences else None

    def of_spelling(sample: Sample) -> Outcome | None:
        try:
            clip = pipeline.open_clip(read_file(sample.path))
            spelled = classify_clip(model, clip, 0, HandTracker(pipeline.detector), Stopwatch())
        except SignserveError as error:
            warn_once(f"Skipping {sample.path}: {error}")
            return None
        return outcome(sample, spelled.classification.decision)

    if model.manifest.kind == "clip":
        found = Sequences(pipeline, model.manifest).map(of_clip, samples, "Scoring")
    else:
        clips, stills = clips_and_stills(samples)
        found = chain(
            Detections(pipeline, model.manifest.hands_read).map(of_picture, stills, "Scoring"),
            parallel_map(of_spelling, clips, "Scoring", pipeline),
        )
    if not (outcomes := [each for each in found if each]):
        raise DataError(f"There is no readable file to score under the labels {', '.join(model.signs)}.")
    return outcomes
