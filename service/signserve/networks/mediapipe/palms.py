"""MediaPipe's palm network, fine-tuned to find hands of any colour, in any light, and over a wider range of sizes."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.mediapipe.int8 import round_to_int8
from signserve.networks.mediapipe.tflite_graph import TfliteGraph

# `scripts/palm_network` writes the first, and `scripts/measure_levels.py` the second.
WEIGHTS_FILE = Path(__file__).with_name("palm_network.safetensors")
LEVELS_FILE = Path(__file__).with_name("palm_network_levels.safetensors")

# A highlight counts as white only if it is this many pixels across.
_PATCH = 8
# Bounds the gain on a channel that is almost black.
_DIMMEST_WHITE = 8


class PalmNetwork(nn.Module):
    """The palm network behind a white balance. Until it is trained, it has MediaPipe's weights."""

    def __init__(self, weights: bytes) -> None:
        super().__init__()
        self.layers = TfliteGraph(weights)
        first = self.layers.stages()[0][1]
        first.weight = nn.Parameter(torch.cat([first.weight, torch.zeros_like(first.weight)], dim=1))

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """Return each anchor's offsets and logit, for uint8 NHWC pictures whose sides are multiples of 32."""
        channels = pictures.permute(0, 3, 1, 2).to(next(self.parameters()).dtype)
        white = functional.avg_pool2d(channels, _PATCH).amax((2, 3), keepdim=True).clamp(min=_DIMMEST_WHITE)
        balanced = (channels / white).clamp(max=1)
        # The square root shows what is in the shadows, where a backlit hand is.
        outputs: tuple[Tensor, ...] = self.layers(255 * torch.cat([balanced, balanced.sqrt()], 1).permute(0, 2, 3, 1))
        return outputs


def palm_network(weights: bytes) -> PalmNetwork:
    """Build the fine-tuned network. MediaPipe's file gives it only its layers."""
    network = PalmNetwork(weights)
    network.load_state_dict(safetensors.torch.load_file(WEIGHTS_FILE))
    return network


def palm_network_in_int8(weights: bytes) -> PalmNetwork:
    """Build the fine-tuned network, quantised to 8 bits."""
    network = palm_network(weights)
    round_to_int8(network.layers.stages(), LEVELS_FILE)
    return network
