"""Any of timm's image networks, up to its pooled features."""

import os
from typing import Any

# timm brings in the Hugging Face client, which reads this as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm
from torch import Tensor, nn


def timm_model(name: str, **options: Any) -> nn.Module:
    # timm would take a name like `hf-hub:…` as an address, and loading a checkpoint never downloads.
    if ":" in name or not timm.is_model(name):
        raise ValueError(f"timm has no model {name!r}")
    model: nn.Module = timm.create_model(name, **options)
    return model


class Backbone(nn.Module):
    """Takes NHWC pictures with levels from 0 to 255."""

    def __init__(self, backbone: str, drop_path_rate: float | None = None, pretrained: bool = False) -> None:
        super().__init__()
        self.network = timm_model(backbone, pretrained=pretrained, num_classes=0, drop_path_rate=drop_path_rate)
        self.width: int = getattr(self.network, "head_hidden_size")  # noqa: B009 (typed as a tensor otherwise)

    def forward(self, pictures: Tensor) -> Tensor:
        levels = pictures.permute(0, 3, 1, 2).to(next(self.parameters()).dtype) / 255
        # Standardised picture by picture, so that a dim room or a colour cast looks like any other.
        levels = levels - levels.mean((2, 3), keepdim=True)
        contrast = levels.square().mean((1, 2, 3), keepdim=True).sqrt()
        features: Tensor = self.network(levels / (contrast + 0.016))
        return features
