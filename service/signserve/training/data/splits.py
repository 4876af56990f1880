"""Decides which pictures each stage of training may not see."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from signserve.errors import DataError
from signserve.store.manifest import NONE_LABEL
from signserve.training.data.dataset import Sample
from signserve.training.data.names import part_of, signer_of
from signserve.training.recipe import Recipe

log = logging.getLogger(__name__)

_RANDOM_PART = "random quarter"
# A fold must be able to score more than this share of the signs.
_MIN_COVERAGE = 0.5


@dataclass(frozen=True)
class Split:
    """The samples, with the groups that calibrate the model and those that score it."""

    samples: list[Sample]
    # Groups left out in turn, for the calibration.
    folds: list[list[str]]
    # Groups that nothing is fitted to.
    held_out: list[str]

    @property
    def refits(self) -> bool:
        """Whether the stored model also learns from the folds. A `valid` folder was set aside for good."""
        groups = {sample.group for sample in self.samples}
        return self.folds != [sorted(group for group in groups if part_of(group) == "valid")]

    @property
    def scored(self) -> list[list[str]]:
        """The lists of groups that give the score."""
        return [self.held_out] if self.held_out else self.folds

    @property
    def scores_stand_ins(self) -> bool:
        """Whether the score includes signs that were borrowed from another vocabulary."""
        groups = {group for each in self.scored for group in each}
        return any(
            sample.auxiliary and sample.is_own and sample.label != NONE_LABEL and sample.group in groups
            for sample in self.samples
        )

    @property
    def unseen_signers(self) -> bool:
        """Whether the score is from people who were kept out of training."""
        return self._are_unseen(self.scored)

    @property
    def calibrates_on_unseen_signers(self) -> bool:
        """Whether the folds are people who were kept out of training."""
        return self._are_unseen(self.folds)

    def _are_unseen(self, left_out: list[list[str]]) -> bool:
        groups = {sample.group for sample in self.samples}
        return all(
            group != _RANDOM_PART and signer_of(group) not in {"", *map(signer_of, groups - {*scored})}
            for scored in left_out
            for group in scored
        )


def split_by_group(samples: list[Sample], recipe: Recipe, hold_out: Sequence[str]) -> Split:
    """Choose the folds and the held-out groups. If no group can be a fold, a random quarter of the files is."""
    groups = sorted({sample.group for sample in samples})
    hold_out = [group for pattern in hold_out for group in _matching(pattern, groups)]
    if unknown := sorted({*hold_out, *(group for fold in recipe.folds for group in fold)} - {*groups}):
        raise DataError(f"The data has no group {', '.join(unknown)}. Its groups are: {', '.join(groups)}.")
    tests = {group for group in groups if part_of(group) == "test"}
    # A folder that is all there is sets nothing aside, whatever its name.
    held_out = sorted({*hold_out} or (tests if tests != {*groups} else set()))
    own = sorted({sample.group for sample in samples if sample.is_own} - {*held_out})
    if not own:
        raise DataError("Every group is held out, which leaves nothing to train on.")

    chooser = random.Random(recipe.seed)
    folds = [rest for fold in recipe.folds if (rest := [group for group in fold if group not in held_out])]
    if not folds:
        valid = [group for group in own if part_of(group) == "valid"]
        fold = valid if 0 < len(valid) < len(own) else _best_fold(samples, own, chooser)
        if not fold:
            samples, fold = _with_random_part(samples, own, chooser), [_RANDOM_PART]
        folds = [fold]
    split = Split(samples, folds, held_out)
    return split if split.refits else _without_unlearned_labels(split)


def _best_fold(samples: list[Sample], groups: list[str], chooser: random.Random) -> list[str]:
    """Return the quarter of the groups that shares the most signs with the rest, or none if too few are shared."""
    if len(groups) < 2:
        return []
    signs: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        if sample.is_own and sample.label != NONE_LABEL:
            signs[sample.group].add(sample.label)

    def signs_in(chosen: Iterable[str]) -> set[str]:
        return {sign for group in chosen for sign in signs[group]}

    def shared_and_trained(fold: list[str]) -> tuple[int, int]:
        trained = signs_in({*groups} - {*fold})
        return len(signs_in(fold) & trained), len(trained)

    size = max(1, len(groups) // 4)
    # The seeded choice comes first, and so wins a tie.
    candidates = [chooser.sample(groups, size), *((groups * 2)[start : start + size] for start in range(len(groups)))]
    best = max(candidates, key=shared_and_trained)
    shared, _ = shared_and_trained(best)
    return sorted(best) if shared > _MIN_COVERAGE * len(signs_in(groups)) else []


def _without_unlearned_labels(split: Split) -> Split:
    """Drop the labels that only the `valid` folder has, which the model would list and never have seen."""
    (valid,) = split.folds
    learned = {sample.label for sample in split.samples if sample.group not in (*valid, *split.held_out)}
    if unlearned := {sample.label for sample in split.samples if sample.group in valid} - learned:
        log.warning("Leaving out the labels %s: the training folders lack them", sorted(unlearned))
    kept = [sample for sample in split.samples if sample.group not in valid or sample.label in learned]
    if not {sample.group for sample in kept} >= {*valid}:
        raise DataError(f"A group of {', '.join(valid)} has none of the labels that the training folders have.")
    return replace(split, samples=kept)


def _matching(pattern: str, groups: list[str]) -> list[str]:
    return [pattern] if pattern in groups else [group for group in groups if fnmatchcase(group, pattern)] or [pattern]


def _with_random_part(samples: list[Sample], groups: list[str], chooser: random.Random) -> list[Sample]:
    folders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        if sample.group in groups:
            folders[sample.group, sample.label].append(index)
    chosen = {
        index for _, members in sorted(folders.items()) for index in chooser.sample(members, (len(members) + 2) // 4)
    }
    return [replace(each, group=_RANDOM_PART) if index in chosen else each for index, each in enumerate(samples)]
