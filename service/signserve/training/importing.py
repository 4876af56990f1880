"""Makes a version from a classifier that was trained elsewhere."""

import hashlib
import pickle
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import safetensors
import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from signserve.errors import DataError, describe_fields
from signserve.features import HandCrop
from signserve.networks.classifier import Classifier, save_classifiers
from signserve.networks.encoders.imported import Library
from signserve.recognition.model import Model
from signserve.recognition.result import ModelId
from signserve.runtime import open_runtime
from signserve.settings import Settings
from signserve.store.checkpoint import Checkpoint, StoredVersion
from signserve.store.manifest import Branch, Calibration, Fraction, Manifest, NetworkSpec, Positive
from signserve.store.repository import Repository

_MEMBER = "pixels"
# Where training scripts put the weights, beside an optimiser and an epoch.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model")
# What DataParallel and torch.compile put before each name.
_WRAPPERS = ("module.", "_orig_mod.")


class Origin(BaseModel):
    """How the classifier was built, and what it expects to be shown."""

    architecture: str
    library: Library | None
    size: int
    margin: float
    mean: tuple[float, float, float]
    std: tuple[Positive, Positive, Positive]
    threshold: Fraction


def import_classifier(
    weights_file: Path, labels_file: Path, name: str, options: dict[str, Any], settings: Settings, *, replace: bool
) -> StoredVersion:
    """Check a state dict against the architecture in `options`, and store it as the next version of `name`."""
    repository = Repository(settings.model_store)
    repository.check_can_add(name)
    labels, tensors = _labels(labels_file), _tensors(weights_file)
    if not replace:
        repository.check_keeps_signs(name, labels)
    try:
        origin = Origin.model_validate(options)
        feature = HandCrop(name="hand-crop-v1", size=origin.size, margin=origin.margin)
        network, classifier = _rebuilt(origin, tensors, len(labels))
        weights = save_classifiers({_MEMBER: classifier})
        manifest = Manifest(
            format=1,
            labels=tuple(labels),
            branches=(Branch(name=_MEMBER, feature=feature, network=network),),
            calibrations=(Calibration(voters=(_MEMBER,), temperature=1, threshold=origin.threshold),),
            sha256=hashlib.sha256(weights).hexdigest(),
        )
    except ValidationError as error:
        raise DataError(f"Cannot import: {describe_fields(error.errors())}.") from None
    checkpoint = Checkpoint(manifest, weights)
    # A network that cannot run, as at the wrong size, must not become the default version.
    Model(ModelId(name=name, version=0), checkpoint, open_runtime(settings.device, settings.cache_dir))
    return repository.add(name, checkpoint, _card(name, network, manifest.signs))


def _labels(path: Path) -> list[str]:
    try:
        lines = unicodedata.normalize("NFC", path.read_text("utf-8-sig")).splitlines()
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path} as UTF-8 with one label on each line: {error}.") from None
    return [line.strip() for line in lines if line.strip()]


def _tensors(path: Path) -> dict[str, Tensor]:
    try:
        # It reads a file named *.safetensors too.
        saved = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise DataError(
            f"{path} holds more than tensors, and loading it could run code. "
            "Save it with torch.save(model.state_dict(), …), or as *.safetensors."
        ) from None
    except (OSError, EOFError, RuntimeError, LookupError, safetensors.SafetensorError) as error:
        raise DataError(f"Cannot read {path} as a .pt or .safetensors file: {error}") from None
    if isinstance(saved, dict):
        saved = next((saved[key] for key in _USUAL_KEYS if isinstance(saved.get(key), dict)), saved)
    if not isinstance(saved, dict) or not all(isinstance(each, Tensor) for each in saved.values()):
        raise DataError(f"{path} is not a state dict, and has none under {', '.join(_USUAL_KEYS)}.")
    for prefix in _WRAPPERS * 2:
        saved = {name.removeprefix(prefix): tensor for name, tensor in saved.items()}
    return saved


def _rebuilt(origin: Origin, tensors: dict[str, Tensor], classes: int) -> tuple[NetworkSpec, Classifier]:
    faults = []
    for library in [origin.library] if origin.library else get_args(Library):
        options = origin.model_dump(mode="json", include={"architecture", "mean", "std"})
        network = NetworkSpec(name="imported-v1", options={**options, "library": library, "classes": classes})
        try:
            classifier = Classifier([network.model_dump()], classes)
            classifier.get_submodule("encoders.0.network").load_state_dict(tensors)
        except (RuntimeError, ValueError) as error:
            faults.append(f"{library}: {' '.join(str(error).split())[:300]}")
        else:
            # Its own head stays in place, so ours passes the logits through.
            classifier.head.load_state_dict({"weight": torch.eye(classes), "bias": torch.zeros(classes)})
            return network, classifier
    raise DataError(f"The weights are not those of a {origin.architecture} with {classes} labels. " + " ".join(faults))


def _card(name: str, network: NetworkSpec, signs: Sequence[str]) -> str:
    return f"""\
# {name}

Imported: {network.options["library"]}'s `{network.options["architecture"]}`, shown an upright square round the hand.

Labels: {" ".join(signs)}

Its accuracy has not been measured, and its probabilities are not calibrated. `signserve evaluate` checks both.
"""
