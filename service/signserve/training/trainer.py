"""Trains a model and stores it: fits without each fold, calibrates on the folds, then fits on everything."""

import dataclasses
import hashlib
import logging
import pkgutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signserve.cache import unwritable_cache
from signserve.errors import DataError
from signserve.evaluation.scores import Evaluation, Outcome
from signserve.networks.classifier import save_classifiers
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.result import ModelId
from signserve.runtime import Array, open_runtime
from signserve.settings import Settings
from signserve.store.checkpoint import Checkpoint, StoredVersion
from signserve.store.manifest import NONE_LABEL, Accuracy, Calibration, EnsembleMember, GroupScore, Manifest
from signserve.store.repository import Repository
from signserve.training.calibration import calibrate
from signserve.training.card import model_card
from signserve.training.chance import check_above_chance
from signserve.training.data.dataset import Sample, find_by_folder, gather_samples
from signserve.training.data.examples import collect_examples
from signserve.training.data.labels import with_one_spelling
from signserve.training.data.splits import Split, split_by_group
from signserve.training.evaluator import outcomes_of
from signserve.training.fitting import Fitted, Fitter, check_networks
from signserve.training.recipe import DEFAULT_RECIPE, Recipe, load_recipe
from signserve.training.recipe_choice import choose_recipe

log = logging.getLogger(__name__)

# Imported when a recipe asks for one, so that the other recipes do without its library.
_SEARCHES = {"genetic": "search.genetic:search_genetically", "atom": "search.atom:search_atoms"}


class TrainingResult(NamedTuple):
    """The version that a training run stored, and its scores."""

    version: StoredVersion
    evaluation: Evaluation
    # How the evaluation was measured, in a few sentences.
    method: str


class _Ensemble(NamedTuple):
    """All the members, fitted to the same examples."""

    # With the options that a search chose.
    recipe: Recipe
    members: dict[str, Fitted]


def train(
    folders: Sequence[Path],
    name: str,
    recipe_name: str,
    backbones: Sequence[str],
    hold_out: Sequence[str],
    settings: Settings,
    *,
    replace: bool,
) -> TrainingResult:
    """Train a model on these folders, and store it as the next version of `name`.

    Unless `replace` is set, it must have every sign of the version that is being served.
    """
    repository = Repository(settings.model_store)
    repository.check_can_add(name)
    _prepare_cache(settings.cache_dir)
    named = None if recipe_name == DEFAULT_RECIPE else load_recipe(recipe_name)
    found = find_by_folder(folders)
    pipeline = Pipeline(settings, open_runtime(settings.device, settings.cache_dir))
    recipe = named or load_recipe(choose_recipe([sample for _, own in found for sample in own], pipeline))
    if backbones:
        recipe = recipe.with_backbones(backbones)
    check_networks(recipe)
    known = [*recipe.named_labels, *([] if replace else repository.served_signs(name))]
    samples = with_one_spelling(gather_samples(found, recipe), known)
    if not replace:
        repository.check_keeps_signs(name, {sample.label for sample in samples})
    split = split_by_group(samples, recipe, hold_out)
    run = _Run(recipe, split, pipeline)
    if not replace:
        # Again, since a label is left out if no training file shows a hand for it.
        repository.check_keeps_signs(name, run.labels)

    folds = [(fold, run.fit_without(fold, recipe, f"Fold {number}")) for number, fold in enumerate(split.folds, 1)]
    calibrations = run.calibrate(folds)
    final = folds[-1][1]
    if split.refits:
        final = run.fit_without([], final.recipe, "Final")

    unscored = run.checkpoint(final, calibrations)
    with _kept_on_failure(repository, name, unscored):
        outcomes = [
            outcome
            for groups, ensemble in ([(split.held_out, final)] if split.held_out else folds)
            for outcome in run.score(run.checkpoint(ensemble, calibrations), groups)
        ]
    check_above_chance(outcomes)
    with _kept_on_failure(repository, name, unscored):
        evaluation, method = Evaluation.by_group(outcomes), run.method()
        checkpoint = run.checkpoint(final, calibrations, _accuracy(evaluation, split, method))
        card = model_card(name, checkpoint.manifest, recipe, evaluation, method)
        return TrainingResult(repository.add(name, checkpoint, card), evaluation, method)


def _prepare_cache(folder: Path) -> None:
    """Create the cache, and raise unless the run's scratch files can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise unwritable_cache(error) from None


@contextmanager
def _kept_on_failure(repository: Repository, name: str, checkpoint: Checkpoint) -> Iterator[None]:
    """Write a trained model to the store as a draft if the block fails or is interrupted."""
    try:
        yield
    except BaseException:
        # If the store is what failed, the first error says so.
        with suppress(OSError):
            draft = repository.add_draft(name, checkpoint, f"# {name}\n\nIts accuracy has not been measured.\n")
            log.error(
                "Training had finished, so the model is kept, unscored, in %s. "
                "Rename that folder to %d to make it a version, and check it with `signserve evaluate`.",
                draft,
                repository.next_number(name),
            )
        raise


class _Run:
    def __init__(self, recipe: Recipe, split: Split, pipeline: Pipeline) -> None:
        self._recipe = recipe
        self._split = split
        self._pipeline = pipeline
        if recipe.search:
            # Before the hands are found, so that a missing library is reported at once.
            self._search = pkgutil.resolve_name(f"{__package__}.{_SEARCHES[recipe.search.method]}")
        trainable = [sample for sample in split.samples if sample.group not in split.held_out]
        self._examples = collect_examples(trainable, recipe, pipeline)
        self._fitter = Fitter(recipe, self._examples, pipeline.runtime.device)
        self.labels = self._examples.labels
        for groups in filter(None, (*split.folds, split.held_out)):
            shown = {sample.label for sample in self._samples_of(groups)} - {NONE_LABEL}
            if shown and not shown & self._learned_without(groups):
                raise DataError(
                    f"{', '.join(groups)} cannot score the model: the other groups show no hand for any of its "
                    f"labels, which are {', '.join(sorted(shown))}."
                )

    def fit_without(self, groups: list[str], recipe: Recipe, title: str) -> _Ensemble:
        """Fit every member without these groups. The ensemble's recipe holds the options that a search chose."""
        fitter, usable = self._fitter, ~np.isin(self._examples.groups, groups)
        if not usable.any() or (groups and not len(self._calibration_rows(groups))):
            raise DataError(f"Too few hands were found to train without {', '.join(groups)} and calibrate on it.")
        if search := recipe.search:
            (member,) = recipe.members
            chosen = self._search(fitter, fitter.task_of(member), np.flatnonzero(usable), search)
            recipe = recipe.with_options({member.name: chosen}).model_copy(update={"search": None})

        def fit(member: EnsembleMember) -> Fitted:
            rows = np.flatnonzero(usable & ~(self._examples.landmarks_only & member.needs_pixels))
            return fitter.fit(fitter.task_of(member), rows, f"{title}: {member.name}")

        return _Ensemble(recipe, {member.name: fit(member) for member in recipe.members})

    def calibrate(self, folds: list[tuple[list[str], _Ensemble]]) -> list[Calibration]:
        fitter = self._fitter
        held = [(self._calibration_rows(groups), ensemble.members) for groups, ensemble in folds]
        logits = {
            member.name: np.concatenate(
                [
                    fitter.outputs(each[member.name].classifier, fitter.task_of(member).inputs, rows)
                    for rows, each in held
                ]
            )
            for member in self._recipe.members
        }
        targets = np.concatenate([self._examples.targets[rows] for rows, _ in held])
        return calibrate(self._recipe, logits, targets, self._examples.labels, self._split.calibrates_on_unseen_signers)

    def checkpoint(
        self, ensemble: _Ensemble, calibrations: list[Calibration], accuracy: Accuracy | None = None
    ) -> Checkpoint:
        recipe, members = ensemble
        weights = save_classifiers({name: fitted.classifier for name, fitted in members.items()})
        manifest = Manifest(
            format=1,
            kind=recipe.reads,
            frame_rate=recipe.frame_rate,
            labels=tuple(self._examples.labels),
            branches=recipe.branches,
            fusion=recipe.fusion,
            calibrations=tuple(calibrations),
            sha256=hashlib.sha256(weights).hexdigest(),
            accuracy=accuracy,
            curves={name: fitted.curve for name, fitted in members.items()},
        )
        return Checkpoint(manifest, weights)

    def score(self, checkpoint: Checkpoint, groups: list[str]) -> list[Outcome]:
        unlearned = self._unlearned(groups)
        samples = [sample for sample in self._samples_of(groups) if sample.label not in unlearned]
        # Converted as for serving, but aside: a fold's model would only clutter the cache.
        with tempfile.TemporaryDirectory(dir=self._pipeline.settings.cache_dir) as scratch:
            runtime = open_runtime(self._pipeline.runtime.device, Path(scratch))
            model = Model(ModelId(name="unsaved", version=0), checkpoint, runtime, self._pipeline.settings.shortcuts)
            return outcomes_of(model, samples, self._pipeline)

    def method(self) -> str:
        """Return how the score was measured."""
        unlearned = {label for groups in self._split.scored for label in self._unlearned(groups)}
        return _method(self._split, [*self._recipe.unscored, *sorted(unlearned)])

    def _samples_of(self, groups: list[str]) -> list[Sample]:
        """Return the samples of these groups that the recipe scores."""
        relabelled = (
            dataclasses.replace(sample, label=NONE_LABEL) if sample.label in self._examples.no_sign else sample
            for sample in self._split.samples
            if sample.group in groups
        )
        return [
            sample
            for sample in relabelled
            if sample.label == NONE_LABEL or (sample.is_own and sample.label not in self._recipe.unscored)
        ]

    def _learned_without(self, groups: list[str]) -> set[str]:
        examples = self._examples
        return {self.labels[target] for target in np.unique(examples.targets[~np.isin(examples.groups, groups)])}

    def _unlearned(self, groups: list[str]) -> set[str]:
        """Return the labels of these groups that a model trained without them cannot be scored on."""
        unlearned = {sample.label for sample in self._samples_of(groups)} - self._learned_without(groups)
        # A model that has no `none` at all is still measured on hands that make no sign.
        return unlearned if NONE_LABEL in self.labels else unlearned - {NONE_LABEL}

    def _calibration_rows(self, groups: list[str]) -> Array:
        examples = self._examples
        labels = self._learned_without(groups) - {*self._recipe.unscored}
        scored = np.isin(examples.targets, [self.labels.index(label) for label in labels])
        return np.flatnonzero(np.isin(examples.groups, groups) & ~examples.augmented & scored)


def _method(split: Split, unscored: list[str]) -> str:
    if split.held_out:
        method = f"Measured on {', '.join(split.held_out)}, kept out of both training and calibration."
    elif not split.refits:
        method = f"Measured on {', '.join(split.folds[0])}, kept out of training but used for the calibration."
    else:
        method = (
            "Each group that has a score was scored by a model trained without it. The temperature and threshold were "
            "fitted to those predictions, and the stored model was then trained on every group."
        )
    if not split.unseen_signers:
        method += " The same people may be in training, so this is NOT a score on unseen signers: expect less."
    if split.scores_stand_ins:
        method += " The files are stand-ins from other vocabularies, so this is NOT a score on this one's signers."
    if unscored:
        method += f" Not scored: {', '.join(unscored)}."
    return f"{method} A missed hand counts as wrong."


def _accuracy(evaluation: Evaluation, split: Split, method: str) -> Accuracy | None:
    if evaluation.top1 is None:
        return None
    return Accuracy(
        top1=round(evaluation.top1, 4),
        samples=evaluation.samples,
        unseen_signers=split.unseen_signers and not split.scores_stand_ins,
        method=method,
        groups={
            group: GroupScore(top1=round(score.top1, 4), samples=score.samples)
            for group, score in evaluation.groups.items()
            if score.top1 is not None
        },
    )
