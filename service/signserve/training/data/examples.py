"""Computes every network input that a data set yields, with the features that will be served."""

import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from signserve.errors import DataError
from signserve.hands.tracking.sequence import HandSequence
from signserve.recognition.decision import most_prominent_first
from signserve.recognition.inputs import Observation, sequence_inputs, still_inputs
from signserve.recognition.pipeline import Pipeline
from signserve.runtime import Array
from signserve.store.manifest import NONE_LABEL
from signserve.training.data.dataset import Sample, clips_and_stills
from signserve.training.data.detections import Detections, View
from signserve.training.data.names import may_mean_no_hand
from signserve.training.data.sequences import Sequences
from signserve.training.recipe import Recipe

log = logging.getLogger(__name__)

# With hands in a smaller share of its files, a folder such as `nothing` is not a sign.
_MIN_FILES_WITH_HANDS = 0.5


@dataclass(frozen=True)
class Examples:
    """Parallel arrays, one row for each hand of a picture or window of a clip."""

    labels: list[str]
    # By branch. They are mapped from disk, so a large data set need not fit in memory.
    inputs: dict[str, Array]
    targets: Array
    groups: Array
    augmented: Array
    landmarks_only: Array
    # Labels such as `nothing` that turned out to mean `none`.
    no_sign: set[str]


# A sample, whether it is an augmented view, and an input for each branch.
_Row = tuple[Sample, bool, Sequence[Array]]


def collect_examples(samples: list[Sample], recipe: Recipe, pipeline: Pipeline) -> Examples:
    """Find the hands in every sample and in its augmented views, and compute the recipe's features."""

    def of_picture(sample: Sample, views: list[View]) -> list[_Row]:
        every_hand = sample.auxiliary and sample.auxiliary.every_hand and not recipe.reads_both_hands
        return [
            (sample, number > 0, still_inputs(recipe.branches, [Observation(frame, hands[first:])]))
            for number, (frame, found) in enumerate(views)
            if (hands := most_prominent_first(frame, found))
            for first in range(len(hands) if every_hand else 1)
        ]

    def of_held_sign(sample: Sample, sequences: list[HandSequence]) -> list[_Row]:
        return [
            (sample, number > 0, still_inputs(recipe.branches, _observations(sequence, recipe.averaged_frames)))
            for number, sequence in enumerate(sequences)
            if sequence
        ]

    def of_clip(sample: Sample, sequences: list[HandSequence]) -> list[_Row]:
        return [
            (sample, number > 0, window)
            for number, sequence in enumerate(sequences)
            if sequence
            for window in sequence_inputs(recipe.branches, sequence)
        ]

    clips, stills = _by_use(samples, recipe)
    found = chain(
        Sequences(pipeline, recipe).map(
            of_clip if recipe.reads == "clip" else of_held_sign, clips, "Tracking hands", recipe
        ),
        Detections(pipeline, recipe.hands_read).map(of_picture, stills, "Finding hands", recipe),
    )
    rows: list[tuple[Sample, bool]] = []
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=pipeline.settings.cache_dir)) for _ in recipe.branches]
        for extracted in found:
            for sample, augmented, features in extracted:
                rows.append((sample, augmented))
                for file, feature in zip(files, features, strict=True):
                    file.write(feature.tobytes())
        no_sign = _without_hands(samples, [sample for sample, augmented in rows if not augmented])
        rows = [(replace(each, label=NONE_LABEL) if each.label in no_sign else each, view) for each, view in rows]
        labels = _labels({sample.label for sample in samples} - no_sign, {sample.label for sample, _ in rows})
        inputs: dict[str, Array] = {
            branch.name: np.memmap(
                file, branch.feature.input.dtype, "r", shape=(len(rows), *branch.feature.input.shape)
            )
            for branch, file in zip(recipe.branches, files, strict=True)
        }
    return Examples(
        labels,
        inputs,
        targets=np.array([labels.index(sample.label) for sample, _ in rows]),
        groups=np.array([sample.group for sample, _ in rows]),
        augmented=np.array([augmented for _, augmented in rows]),
        landmarks_only=np.array([bool(each.auxiliary and each.auxiliary.landmarks_only) for each, _ in rows]),
        no_sign=no_sign,
    )


def _by_use(samples: list[Sample], recipe: Recipe) -> tuple[list[Sample], list[Sample]]:
    """Return the files to open as clips, and as stills. One that turns out to be the other kind is skipped."""
    if recipe.reads == "clip":
        return samples, []
    return clips_and_stills(samples) if recipe.averaged_frames > 1 else ([], samples)


def _observations(sequence: HandSequence, count: int) -> list[Observation]:
    """Return the frames in the middle of a sequence, where the sign is held."""
    seen = [
        Observation(each.picture, most_prominent_first(each.picture, each.hands)) for each in sequence if each.hands
    ]
    return seen[max(0, (len(seen) - count) // 2) :][:count]


def _without_hands(samples: list[Sample], with_hands: list[Sample]) -> set[str]:
    """Return the labels that are named like pictures without a hand, and that mostly are such pictures."""
    files = Counter(sample.label for sample in samples if may_mean_no_hand(sample.label))
    found = Counter({sample.path: sample.label for sample in with_hands}.values())
    return {label for label, count in files.items() if found[label] < _MIN_FILES_WITH_HANDS * count}


def _labels(given: set[str], with_hands: set[str]) -> list[str]:
    if handless := sorted(given - with_hands):
        log.warning("Leaving out the labels %s: no hand was found in any of their files", handless)
    if len(with_hands) < 2:
        raise DataError(f"Training needs hands under at least two labels, and found them under {len(with_hands)}.")
    return sorted(with_hands, key=lambda label: (label == NONE_LABEL, label))
