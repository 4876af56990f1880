"""MediaPipe's landmark network, made cheaper. It is a chain of inverted residual blocks."""

from pathlib import Path

from torch import nn

from signserve.networks.mediapipe.int8 import round_to_int8
from signserve.networks.mediapipe.pruning import drop_unread_channels
from signserve.networks.mediapipe.tflite_graph import TfliteGraph

# `scripts/measure_levels.py` writes it.
LEVELS_FILE = Path(__file__).with_name("hand_landmark_levels.safetensors")


def landmark_network(weights: bytes) -> TfliteGraph:
    """Build the landmark network without its unused channels, which are over half of the last four blocks."""
    network = TfliteGraph(weights)
    # The last is the landmarks in metres.
    network.outputs.pop()
    convolutions = [stage[1] for stage in network.stages()]
    heads = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    for index, layer in enumerate(convolutions):
        if layer.groups > 1:
            drop_unread_channels(convolutions[index - 1], layer, convolutions[index + 1 : index + 2] or heads)
    return network


def landmark_network_in_int8(weights: bytes) -> TfliteGraph:
    """Build the pruned landmark network, quantised to 8 bits."""
    network = landmark_network(weights)
    round_to_int8(network.stages(), LEVELS_FILE)
    return network
