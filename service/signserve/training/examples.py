"""Every network input that a data set yields, made by the features that will be served."""

import logging
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signserve.errors import DataError
from signserve.recognition.decision import prominence
from signserve.runtime import Array
from signserve.store.manifest import NONE_LABEL
from signserve.training.dataset import Sample
from signserve.training.detections import Detections, View
from signserve.training.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    """Parallel arrays, one row for each hand."""

    labels: list[str]
    # By branch. They are mapped from disk, so a large data set need not fit in memory.
    inputs: dict[str, Array]
    targets: Array
    groups: Array
    retaken: Array
    landmarks_only: Array


def collect_examples(samples: list[Sample], recipe: Recipe, detections: Detections, scratch: Path) -> Examples:
    def extract(sample: Sample, views: list[View]) -> list[tuple[Sample, bool, list[Array]]]:
        keep = None if sample.borrowed and sample.borrowed.every_hand else 1
        return [
            (sample, number > 0, [branch.feature.extract(frame, hand) for branch in recipe.branches])
            for number, (frame, hands) in enumerate(views)
            for hand in sorted(hands, key=lambda hand: -prominence(frame, hand))[:keep]
        ]

    rows: list[tuple[Sample, bool]] = []
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile(dir=scratch)) for _ in recipe.branches]
        for extracted in detections.map(extract, samples, "Finding hands", recipe.retakes, recipe.seed):
            for sample, retaken, features in extracted:
                rows.append((sample, retaken))
                for file, feature in zip(files, features, strict=True):
                    file.write(feature.tobytes())
        labels = _labels(samples, {sample.label for sample, _ in rows})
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
        retaken=np.array([retaken for _, retaken in rows]),
        landmarks_only=np.array([bool(each.borrowed and each.borrowed.landmarks_only) for each, _ in rows]),
    )


def _labels(samples: list[Sample], with_hands: set[str]) -> list[str]:
    if handless := sorted({sample.label for sample in samples} - with_hands):
        log.warning("Leaving out the labels %s: no hand was found in any of their pictures", handless)
    if len(with_hands) < 2:
        raise DataError(f"Training needs hands under at least two labels, and found them under {len(with_hands)}.")
    return sorted(with_hands, key=lambda label: (label == NONE_LABEL, label))
