"""Fine-tunes the palm network, and writes its weights into the package. It takes about an hour on one core.

Usage: python -m scripts.palm_network DATA PHOTOS

PHOTOS holds pictures with no hand, for backdrops.
The bundled weights saw 29 sample pictures of scikit-image and OpenCV.
"""

import math
import sys
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from scripts.palm_network.examples import SOURCES, examples_of
from scripts.palm_network.loss import palm_loss
from scripts.palm_network.scenes import Scenes
from signserve.hands import Detector
from signserve.hands.detection.palms import anchors
from signserve.hands.detection.weights import hand_weights
from signserve.networks.mediapipe.palms import WEIGHTS_FILE, PalmNetwork
from signserve.runtime import open_runtime
from signserve.runtime.layout import to_channels_last
from signserve.settings import Settings

STEPS, BATCH, WARM_UP_STEPS = 12_000, 16, 100
# The sides of successive batches. The network is all convolutions, so it learns as well from small scenes.
SIDES = (96, 96, 96, 128)
# As a share of each layer's typical weight, since MediaPipe's layers have no normalisation and differ in scale.
LEARNING_RATE = 2.5e-3


def train(network: PalmNetwork, scenes: Scenes, steps: int, weights_file: Path) -> None:
    """Train a network, and save the moving average of its weights as it goes."""
    to_channels_last(network)
    # The gradients of the depthwise kernels would nearly double the time of a step.
    network.requires_grad_(False)
    dense = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.groups == 1]
    weights = [each.requires_grad_() for layer in dense for each in layer.parameters()]
    optimiser = torch.optim.Adam([{"params": each, "lr": LEARNING_RATE * each.std().item()} for each in weights])
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP_STEPS, (1 + math.cos(math.pi * step / steps)) / 2)
    )
    average, losses = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99)), []
    for step in range(1, steps + 1):
        side = SIDES[step % len(SIDES)]
        pictures, squares = zip(*(scenes.draw(side) for _ in range(BATCH)), strict=True)
        offsets, logits = network(torch.from_numpy(np.stack(pictures)))
        loss = palm_loss(offsets, logits, torch.from_numpy(anchors(side, side)), squares)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        average.update_parameters(network)
        losses.append(loss.item())
        if step % 100 == 0:
            print(f"Step {step}: loss {np.mean(losses[-100:]):.3f}", flush=True)
            state = {name: each.half().contiguous() for name, each in average.module.state_dict().items()}
            safetensors.torch.save_file(state, weights_file)


def main() -> None:
    cache_dir = Settings().cache_dir
    detector = Detector(open_runtime("cpu", cache_dir), cache_dir)
    sources = [list(examples_of(source, Path(sys.argv[1]), detector)) for source in SOURCES]
    photos = [cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in sorted(Path(sys.argv[2]).iterdir())]
    scenes = Scenes(sources, [source.weight for source in SOURCES], photos)
    train(PalmNetwork(hand_weights(cache_dir).palm), scenes, STEPS, WEIGHTS_FILE)


if __name__ == "__main__":
    main()
