"""Serves the full-size CBAM-3DResNets, with random weights, and times a clip on one core.

Usage: python -m benchmarks.full_size
"""

import hashlib
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers import pinned_servers
from signserve.networks.classifier import Classifier, save_classifiers
from signserve.store.checkpoint import Checkpoint
from signserve.store.manifest import Calibration, Manifest
from signserve.store.repository import Repository
from signserve.training.recipe import load_recipe
from tests.filming import moving, video
from tests.processes import listening

RECIPES = ("khan-before-classifier", "khan-within-blocks")
LABELS = tuple("abcdefgh")


def store_untrained(name: str, store: Path) -> float:
    """Returns the milliseconds that eager torch takes over one window."""
    recipe = load_recipe(name)
    (branch,) = recipe.branches
    network = Classifier([branch.network.model_dump()], len(LABELS)).eval()
    weights = save_classifiers({branch.name: network})
    manifest = Manifest(
        format=1,
        kind="clip",
        labels=LABELS,
        branches=recipe.branches,
        frame_rate=recipe.frame_rate,
        calibrations=(Calibration(voters=(branch.name,), temperature=1, threshold=0.9),),
        sha256=hashlib.sha256(weights).hexdigest(),
    )
    Repository(store).add(name, Checkpoint(manifest, weights), "Untrained.")
    window = torch.from_numpy(branch.feature.input.example(1))
    with torch.inference_mode():
        return min(timeit.repeat(lambda: network(window), number=1, repeat=4)) * 1000


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        eager_ms = {name: store_untrained(name, store) for name in RECIPES}
        command, ready = pinned_servers()["signserve"]
        with listening([*command, "--model-store", store, "--models", ",".join(RECIPES)], ready) as client:
            for name in RECIPES:
                print(f"{name}: eager torch takes {eager_ms[name]:.0f} ms a window")
                for seconds in (3, 6):
                    clip = video(moving("B", (-0.25, 0), (0.25, 0), seconds, 30), 30)
                    runs = [client.post(f"/v1/models/{name}/predict", content=clip).json() for _ in range(5)]
                    classify, total = (
                        np.median([run["latency_ms"][stage] for run in runs]) for stage in ("classify", "total")
                    )
                    print(f"  {seconds} s clip: {classify:.0f} ms to classify, {total:.0f} ms in all")


if __name__ == "__main__":
    main()
