"""Gives each label one spelling."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from signserve.errors import DataError
from signserve.training.data.dataset import Sample
from signserve.training.data.names import folded


def with_one_spelling(samples: Sequence[Sample], known: Collection[str]) -> list[Sample]:
    """Merge labels that differ only in case. A spelling in `known` wins, and otherwise the commonest does."""
    counts = Counter(sample.label for sample in samples)
    commonest_first = sorted(counts, key=lambda label: (-counts[label], label))
    chosen: dict[str, str] = {}
    for label in (*known, *commonest_first):
        chosen.setdefault(folded(label), label)
    spelling = {label: label if label in known else chosen[folded(label)] for label in counts}

    merged: dict[tuple[Path, str], set[str]] = defaultdict(set)
    for sample in samples:
        if not sample.auxiliary:
            merged[sample.path.parent.parent, spelling[sample.label]].add(sample.label)
    for (folder, _), labels in merged.items():
        # Side by side they may be meant to differ, as `ta` and `Ta` do in transliterations.
        if len(labels) > 1:
            raise DataError(
                f"The labels {' and '.join(sorted(labels))} in {folder} differ only in case. "
                "Merge their folders if they are one sign, and otherwise rename one."
            )
    return [replace(sample, label=spelling[sample.label]) for sample in samples]
