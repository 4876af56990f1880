"""Decides which pictures each stage of training may not see."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from signserve.errors import DataError
from signserve.training.data.dataset import Sample, part_of, signer_of
from signserve.training.recipe import Recipe

_RANDOM_PART = "random quarter"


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
        valid = {sample.group for sample in self.samples if part_of(sample.group) == "valid"}
        return self.folds != [sorted(valid)]

    @property
    def unseen_signers(self) -> bool:
        """Whether the score is from people who were kept out of training."""
        return self._are_unseen([self.held_out] if self.held_out else self.folds)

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
    """Choose the folds and the held-out groups. With a single group, the fold is a random quarter of it."""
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
    if not folds and len(own) > 1:
        valid = [group for group in own if part_of(group) == "valid"]
        folds = [valid if 0 < len(valid) < len(own) else sorted(chooser.sample(own, max(1, len(own) // 4)))]
    if not folds:
        samples, folds = _with_random_part(samples, own[0], chooser), [[_RANDOM_PART]]
    return Split(samples, folds, held_out)


def _matching(pattern: str, groups: list[str]) -> list[str]:
    return [pattern] if pattern in groups else [group for group in groups if fnmatchcase(group, pattern)] or [pattern]


def _with_random_part(samples: list[Sample], group: str, chooser: random.Random) -> list[Sample]:
    chosen: set[int] = set()
    for label in sorted({sample.label for sample in samples}):
        members = [index for index, each in enumerate(samples) if (each.group, each.label) == (group, label)]
        chosen.update(chooser.sample(members, (len(members) + 2) // 4))
    return [replace(each, group=_RANDOM_PART) if index in chosen else each for index, each in enumerate(samples)]
