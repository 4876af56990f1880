"""Encoders and a linear head. With several it is the multi-model of Ismail, Dawwd and Ali (2021)."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.own_loss import WithOwnLoss

# Imported when they are asked for: timm and torchvision take longer to import than a small network does to convert.
# With each, what it needs to be told besides its options.
_ENCODERS = {
    "alexnet-v1": ("alexnet:SmallPictureAlexNet", ["pretrained"]),
    "autoencoder-v1": ("autoencoder:Autoencoder", ["classes"]),
    "backbone-v1": ("backbone:Backbone", ["pretrained"]),
    "capsule-autoencoder-v1": ("autoencoder:CapsuleAutoencoder", ["classes"]),
    "cbam-resnet3d-v1": ("resnet3d:CbamResNet3d", []),
    "imported-v1": ("imported:ImportedClassifier", []),
    "landmark-mlp-v1": ("landmark_mlp:LandmarkMlp", []),
    "landmark-pair-v1": ("landmark_pair:LandmarkPair", []),
    "landmark-tcn-v1": ("landmark_tcn:LandmarkTcn", []),
    "rule-groups-v1": ("rule_groups:RuleGroups", []),
}


class Classifier(nn.Module):
    """`networks` are a manifest's network entries, one for each input."""

    def __init__(self, networks: Sequence[Mapping[str, Any]], classes: int, pretrained: bool = False) -> None:
        super().__init__()
        encoders = [_encoder(network["name"], network["options"], classes, pretrained) for network in networks]
        self.encoders = nn.ModuleList(encoders)
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(sum(encoder.width for encoder in encoders), classes)

    def forward(self, *inputs: Tensor) -> Tensor:
        features = [encoder(each) for encoder, each in zip(self.encoders, inputs, strict=True)]
        if len(features) > 1:
            # Brought to one range, or the encoder with the larger activations would drown the others.
            features = [functional.layer_norm(each, each.shape[1:]) for each in features]
        logits: Tensor = self.head(self.dropout(torch.cat(features, dim=1)))
        return logits

    def own_losses(self, targets: Tensor) -> list[Tensor]:
        return [layer.loss(targets) for layer in self.modules() if isinstance(layer, WithOwnLoss)]


def _encoder(name: str, options: Mapping[str, Any], classes: int, pretrained: bool) -> Any:
    """A module with a `width`: how many features it gives."""
    if name not in _ENCODERS:
        raise ValueError(f"there is no network {name!r}")
    builder, needs = _ENCODERS[name]
    known = {"classes": classes, "pretrained": pretrained}
    return pkgutil.resolve_name(f"{__package__}.{builder}")(**{need: known[need] for need in needs}, **options)


def save_classifiers(voters: Mapping[str, Classifier]) -> bytes:
    """Matrices and kernels go in half precision. Vectors do not: a running variance may not fit."""
    return safetensors.torch.save(
        {
            f"{voter}.{name}": (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
            for voter, classifier in voters.items()
            for name, tensor in classifier.state_dict().items()
        }
    )


def load_classifier(weights: bytes, voter: str, networks: Sequence[Mapping[str, Any]], classes: int) -> Classifier:
    classifier = Classifier(networks, classes)
    prefix = f"{voter}."
    tensors = safetensors.torch.load(weights)
    classifier.load_state_dict(
        {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}
    )
    return classifier
