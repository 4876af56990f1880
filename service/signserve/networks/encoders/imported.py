"""A whole classifier from timm or torchvision, as its owner trained it."""

from collections.abc import Sequence
from typing import Literal

import torch
import torchvision
from torch import Tensor, nn

from signserve.networks.encoders.backbone import timm_model

Library = Literal["timm", "torchvision"]


class ImportedClassifier(nn.Module):
    """The encoder `imported-v1`: a classifier with its own head, whose logits serve as its features."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, library: Library, architecture: str, classes: int, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        super().__init__()
        self.width = classes
        if library == "timm":
            self.network = timm_model(architecture, num_classes=classes)
        elif architecture in torchvision.models.list_models(torchvision.models):
            self.network = torchvision.models.get_model(architecture, num_classes=classes)
        else:
            # Its detectors and segmenters would download a backbone, and loading a checkpoint never downloads.
            raise ValueError(f"torchvision has no classifier {architecture!r}")
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the logits for NHWC pictures with levels from 0 to 255."""
        levels = pictures.permute(0, 3, 1, 2).to(self.mean.dtype) / 255
        logits: Tensor = self.network((levels - self.mean) / self.std)
        return logits
