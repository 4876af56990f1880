"""The clips and untrained models that the speed benchmark makes for itself."""

import hashlib
from pathlib import Path

import av
import cv2
import numpy as np
import torch

from signserve.networks.classifier import Classifier, save_classifiers
from signserve.store.checkpoint import Checkpoint
from signserve.store.manifest import Calibration, Manifest
from signserve.store.repository import Repository
from signserve.training.recipe import load_recipe

FPS = 30


def filmed(source: Path, height: int) -> list[np.ndarray]:
    """A picture or clip stretched to 3 s at 16:9, with the sway and grain of a camera held in the hand."""
    with av.open(source) as container:
        pictures = [each.to_ndarray(format="rgb24") for each in container.decode(video=0)]
    random, count, width = np.random.default_rng(0), 3 * FPS, height * 16 // 9
    frames = []
    for number in range(count):
        picture = pictures[number * len(pictures) // count]
        scale, sway = height / len(picture), height / 29 * np.sin(number / 9)
        matrix = np.array([[scale, 0, (width - scale * picture.shape[1]) / 2 + sway], [0, scale, sway / 3]])
        moved = cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        frames.append(cv2.add(moved, random.integers(0, 6, moved.shape, np.uint8)))
    return frames


def store_untrained(name: str, store: Path) -> None:
    """A recipe's network with random weights, which take as long as any."""
    recipe, labels = load_recipe(name), tuple("abcdefgh")
    (member,) = recipe.members
    # Seeded, so that a second run finds its conversion cached.
    torch.manual_seed(0)
    network = Classifier([branch.network.model_dump() for branch in member.branches], len(labels))
    weights = save_classifiers({member.name: network})
    manifest = Manifest(
        format=1,
        kind=recipe.reads,
        labels=labels,
        branches=recipe.branches,
        fusion=recipe.fusion,
        frame_rate=recipe.frame_rate,
        calibrations=(Calibration(voters=(member.name,), temperature=1, threshold=0.9),),
        sha256=hashlib.sha256(weights).hexdigest(),
    )
    Repository(store).add(name, Checkpoint(manifest, weights), "Untrained.")
