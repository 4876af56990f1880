"""The classifier: encoders and a linear head. With several encoders, it is the multi-model of Ismail et al. (2021)."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.auxiliary_loss import WithAuxiliaryLoss

# Every network that a recipe may name: its class, and which of `classes` and `pretrained` it is built with.
# The recipe's `options` are its other arguments.
# Each class is an encoder: it turns a batch of one feature into vectors, whose length is its `width`.
# They are imported on use, since timm and torchvision take longer to import than a small network does to convert.
_ENCODERS = {
    "alexnet-v1": ("papers.alexnet:SmallPictureAlexNet", ["pretrained"]),
    "autoencoder-v1": ("papers.autoencoder:Autoencoder", ["classes"]),
    "backbone-v1": ("encoders.backbone:Backbone", ["pretrained"]),
    "capsule-autoencoder-v1": ("papers.autoencoder:CapsuleAutoencoder", ["classes"]),
    "cbam-resnet3d-v1": ("papers.resnet3d:CbamResNet3d", []),
    "imported-v1": ("encoders.imported:ImportedClassifier", []),
    "landmark-mlp-v1": ("encoders.landmark_mlp:LandmarkMlp", []),
    "landmark-pair-v1": ("encoders.landmark_pair:LandmarkPair", []),
    "landmark-tcn-v1": ("encoders.landmark_tcn:LandmarkTcn", []),
    "rule-groups-v1": ("papers.rule_groups:RuleGroups", []),
}


class Classifier(nn.Module):
    """The network of one ensemble member. `networks` are a manifest's network entries, one for each input."""

    def __init__(self, networks: Sequence[Mapping[str, Any]], classes: int, pretrained: bool = False) -> None:
        super().__init__()
        encoders = [_encoder(network["name"], network["options"], classes, pretrained) for network in networks]
        self.encoders = nn.ModuleList(encoders)
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(sum(encoder.width for encoder in encoders), classes)

    def forward(self, *inputs: Tensor) -> Tensor:
        """Return the logits for a batch of each encoder's input."""
        features = [encoder(each) for encoder, each in zip(self.encoders, inputs, strict=True)]
        if len(features) > 1:
            # Brought to one range, or the encoder with the larger activations would drown the others.
            features = [functional.layer_norm(each, each.shape[1:]) for each in features]
        logits: Tensor = self.head(self.dropout(torch.cat(features, dim=1)))
        return logits

    def auxiliary_losses(self, targets: Tensor) -> list[Tensor]:
        """Return the losses that layers add of their own for the last training batch."""
        return [layer.loss(targets) for layer in self.modules() if isinstance(layer, WithAuxiliaryLoss)]


def _encoder(name: str, options: Mapping[str, Any], classes: int, pretrained: bool) -> Any:
    """Build the encoder of this name."""
    if name not in _ENCODERS:
        raise ValueError(f"there is no network {name!r}. The networks are: {', '.join(_ENCODERS)}")
    builder, needs = _ENCODERS[name]
    known = {"classes": classes, "pretrained": pretrained}
    return pkgutil.resolve_name(f"{__package__}.{builder}")(**{need: known[need] for need in needs}, **options)


def save_classifiers(members: Mapping[str, Classifier]) -> bytes:
    """Return the members' weights as one safetensors file.

    Matrices and kernels are stored in half precision. Vectors are not, since a running variance may not fit.
    """
    return safetensors.torch.save(
        {
            f"{member}.{name}": (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
            for member, classifier in members.items()
            for name, tensor in classifier.state_dict().items()
        }
    )


def load_classifier(weights: bytes, member: str, networks: Sequence[Mapping[str, Any]], classes: int) -> Classifier:
    """Build one member's classifier, with its weights from a checkpoint's safetensors file."""
    classifier = Classifier(networks, classes)
    prefix = f"{member}."
    tensors = safetensors.torch.load(weights)
    classifier.load_state_dict(
        {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}
    )
    return classifier
