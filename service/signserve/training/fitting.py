"""The training loop, which fits one classifier."""

import math
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LRScheduler, MultiStepLR, OneCycleLR
from tqdm import tqdm

from signserve.errors import DataError
from signserve.features import ClipPixels, HandCrop, HandLandmarks, HandsCrop, LandmarkSequence, PairLandmarks
from signserve.networks.classifier import Classifier
from signserve.runtime import Array
from signserve.runtime.layout import to_channels_last
from signserve.store.manifest import Branch, Curve, EnsembleMember
from signserve.training.augmentation.clips import augment_clip_pixels, augment_sequences
from signserve.training.augmentation.ismail import augment_as_ismail
from signserve.training.augmentation.pairs import augment_pairs
from signserve.training.augmentation.stills import augment_crops, augment_joints, augment_joints_from_either_side
from signserve.training.data.examples import Examples
from signserve.training.recipe import Fitting, Recipe

_MIN_STEPS = 20
_CURVE_POINTS = 25
_INFERENCE_BATCH = 32

type Augmentation = Callable[[Tensor], Tensor]
# What `augment = true` does to each feature. One that is not listed is left as it is.
_AUGMENTATIONS: dict[type, Augmentation] = {
    HandCrop: augment_crops,
    HandsCrop: augment_crops,
    HandLandmarks: augment_joints,
    PairLandmarks: augment_pairs,
    ClipPixels: augment_clip_pixels,
    LandmarkSequence: augment_sequences,
}
_NAMED_AUGMENTATIONS: dict[tuple[bool | str, type], Augmentation] = {
    ("ismail", HandCrop): augment_as_ismail,
    ("ismail", HandsCrop): augment_as_ismail,
    ("either-side", HandLandmarks): augment_joints_from_either_side,
}


class TrainingTask(NamedTuple):
    """What one classifier is to learn, and how. Its inputs have a row for each row of the examples."""

    networks: Sequence[Mapping[str, Any]]
    inputs: Sequence[Array]
    augmentations: Sequence[Augmentation]
    fitting: Fitting
    in_bf16: bool


class Fitted(NamedTuple):
    """A trained classifier, and its training curve."""

    classifier: Classifier
    curve: Curve


class Fitter:
    """Fits classifiers to chosen rows of one set of examples."""

    def __init__(self, recipe: Recipe, examples: Examples, device: str) -> None:
        self.recipe = recipe
        self.examples = examples
        self._device = device

    def task_of(self, member: EnsembleMember) -> TrainingTask:
        """Return the task of training one member of the recipe's ensemble."""
        fitting = self.recipe.fitting[member.name]
        # A CPU's 3-D convolutions reach NaN in bf16.
        stable = self._device != "cpu" or self.recipe.reads == "image"
        return TrainingTask(
            [branch.network.model_dump() for branch in member.branches],
            [self.examples.inputs[branch.name] for branch in member.branches],
            [_augmentation(branch, fitting) for branch in member.branches],
            fitting,
            in_bf16=member.needs_pixels and stable and _has_fast_bf16(self._device),
        )

    def fit(self, task: TrainingTask, rows: Array, title: str | None = None) -> Fitted:
        """Train a new classifier on these rows. With a title, it shows its progress."""
        fitting, examples, device = task.fitting, self.examples, self._device
        steps = max(_MIN_STEPS, math.ceil(fitting.epochs * len(rows) / fitting.batch))
        steps = min(steps, fitting.steps or steps)
        chances = _sampling_weights(examples, rows, self.recipe.label_weights)
        batches = np.random.default_rng(self.recipe.seed).choice(rows, (steps, fitting.batch), p=chances)

        torch.manual_seed(self.recipe.seed)
        classifier = _new_classifier(task, len(examples.labels)).to(device).train()
        optimiser, schedule = _optimiser(classifier, fitting, steps)

        history = []
        progress = tqdm(batches, title, unit="step", mininterval=1, disable=not title)
        for batch in progress:
            inputs = [
                augment(torch.from_numpy(features[batch])).to(device)
                for features, augment in zip(task.inputs, task.augmentations, strict=True)
            ]
            with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=task.in_bf16):
                logits = classifier(*inputs)
            targets = torch.from_numpy(examples.targets[batch]).to(device)
            loss = functional.cross_entropy(logits.float(), targets, label_smoothing=fitting.label_smoothing)
            loss = sum(classifier.auxiliary_losses(targets), loss)
            if not loss.isfinite():
                raise DataError("Training diverged. Lower the learning_rate in the recipe.")
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            history.append((loss.item(), (logits.argmax(1) == targets).float().mean().item()))
            progress.set_postfix(loss=f"{loss.item():.2f}", refresh=False)
        parts = np.array_split(np.array(history), min(steps, _CURVE_POINTS))
        losses, right = np.round([part.mean(axis=0) for part in parts], 3).T.tolist()
        return Fitted(classifier.eval(), Curve(steps=steps, loss=losses, right=right))

    @torch.no_grad()
    def outputs(self, network: nn.Module, inputs: Sequence[Array], rows: Array) -> Array:
        """Run a network on these rows of its inputs, without augmentation."""

        def of_batch(batch: Array) -> Tensor:
            tensors = (torch.from_numpy(each[batch]).to(self._device) for each in inputs)
            return torch.as_tensor(network(*tensors), device="cpu")

        return torch.cat([of_batch(batch) for batch in np.array_split(rows, len(rows) // _INFERENCE_BATCH + 1)]).numpy()


@torch.no_grad()
def check_networks(recipe: Recipe) -> None:
    """Raise unless each branch's network can be built and can read its feature. Call it before any long work."""
    # A search has yet to choose its network's options.
    for branch in () if recipe.search else recipe.branches:
        try:
            classifier = Classifier([branch.network.model_dump()], classes=2).eval()
            classifier(torch.from_numpy(branch.feature.input.example(1)))
        except Exception as error:  # The recipe's options, timm and torch each fail in their own way.
            raise DataError(
                f"In the recipe's branch {branch.name}, {branch.network.name} cannot be built to read "
                f"{branch.feature.name}: {error}."
            ) from error


def _augmentation(branch: Branch, fitting: Fitting) -> Augmentation:
    feature = type(branch.feature)
    usual = _AUGMENTATIONS.get(feature) if fitting.augment else None
    return _NAMED_AUGMENTATIONS.get((fitting.augment, feature), usual) or nn.Identity()


def _optimiser(classifier: Classifier, fitting: Fitting, steps: int) -> tuple[torch.optim.Optimizer, LRScheduler]:
    if fitting.optimiser == "sgd":
        sgd = torch.optim.SGD(classifier.parameters(), fitting.learning_rate, momentum=0.9, weight_decay=1e-3)
        return sgd, MultiStepLR(sgd, [round(0.6 * steps), round(0.85 * steps)])
    adamw = torch.optim.AdamW(classifier.parameters(), weight_decay=0.05, fused=True)
    return adamw, OneCycleLR(adamw, fitting.learning_rate, steps, pct_start=0.1)


def _sampling_weights(examples: Examples, rows: Array, label_weights: dict[str, float]) -> Array:
    """Return the probability of drawing each row.

    Labels are drawn evenly. Within a label, a group counts by the root of its size, since its files are near-copies.
    """
    targets = examples.targets[rows]
    groups = np.unique(examples.groups[rows], return_inverse=True)[1]
    cells = groups * len(examples.labels) + targets
    chances = np.bincount(cells)[cells] ** -0.5
    chances /= np.bincount(targets, chances)[targets]
    chances *= np.array([label_weights.get(label, 1) for label in examples.labels])[targets]
    normalised: Array = chances / chances.sum()
    return normalised


def _new_classifier(task: TrainingTask, classes: int) -> Classifier:
    fitting = task.fitting
    try:
        classifier = Classifier(task.networks, classes, fitting.pretrained)
    except Exception as error:  # timm and the model hub each fail in their own way.
        raise DataError(
            f"Cannot build the network: {error}. Check the recipe; "
            "`pretrained = false` trains without downloading ImageNet weights."
        ) from error
    for name, parameter in classifier.named_parameters():
        parameter.requires_grad_(not any(fnmatchcase(name, pattern) for pattern in fitting.frozen))
    to_channels_last(classifier)
    for layer in classifier.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride != (1, 1):
            layer.forward = partial(_in_full_precision, layer.forward)  # type: ignore[method-assign]
    return classifier


def _in_full_precision(forward: Callable[[Tensor], Tensor], maps: Tensor) -> Tensor:
    # oneDNN has no fast bf16 gradient for strided depthwise convolutions: four took half of each step.
    with torch.autocast(maps.device.type, enabled=False):
        return forward(maps.float()).to(maps.dtype)


def _has_fast_bf16(device: str) -> bool:
    if device == "cpu":
        return any(torch.cpu.get_capabilities().get(unit) for unit in ("avx512_bf16", "amx_bf16"))
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))
