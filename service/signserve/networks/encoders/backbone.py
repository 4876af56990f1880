"""Any of timm's image networks, or NASNet-Mobile, up to its pooled features."""

import logging
import os
from typing import Any

# timm brings in the Hugging Face client, which reads this as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm
from timm.models.vgg import VGG
from torch import Tensor, nn

from signserve.networks.papers.nasnet import NasnetMobile
from signserve.networks.standardising import standardised

log = logging.getLogger(__name__)


def timm_model(name: str, **options: Any) -> nn.Module:
    """Build one of timm's own models by name."""
    # timm would take a name like `hf-hub:…` as an address, and loading a checkpoint never downloads.
    if ":" in name or not timm.is_model(name):
        raise ValueError(f"timm has no model {name!r}")
    model: nn.Module = timm.create_model(name, **options)
    return model


class Backbone(nn.Module):
    """The encoder `backbone-v1`: an image network without its head."""

    def __init__(self, backbone: str, drop_path_rate: float | None = None, pretrained: bool = False) -> None:
        super().__init__()
        self.network, self.width = _pooled(backbone, drop_path_rate, pretrained)

    def forward(self, pictures: Tensor) -> Tensor:
        """Encode NHWC pictures with levels from 0 to 255."""
        levels = pictures.permute(0, 3, 1, 2).to(next(self.parameters()).dtype) / 255
        features: Tensor = self.network(standardised(levels))
        return features


def _pooled(name: str, drop_path_rate: float | None, pretrained: bool) -> tuple[nn.Module, int]:
    """Return the network without its head, and how many features it gives."""
    if name == "nasnet_mobile":
        if pretrained:
            log.warning("There are no ImageNet weights for nasnet_mobile, so it starts from scratch")
        return NasnetMobile(), NasnetMobile.width
    network: Any = timm_model(name, pretrained=pretrained, num_classes=0, drop_path_rate=drop_path_rate)
    if isinstance(network, VGG):
        # timm keeps its dense layers, which hold nine tenths of the weights and need 224 pixels.
        return nn.Sequential(network.features, nn.AdaptiveAvgPool2d(1), nn.Flatten()), network.num_features
    return network, network.head_hidden_size
