"""Measures the levels inside the landmark network and the fine-tuned palm network, which rounding to 8 bits needs.

Usage: python scripts/measure_levels.py landmarks|palms FOLDER...

The landmark network's file is from asl/lee, asl/rahman, asl/massey-1, asl-digits/ankara-1, arsl/arasl2018, sibi/erfit-1
and tunisian-words: colour, grey, cut-out and overexposed hands. The palm network's is from the last four,
sibi/fawwazmw, and the photos without hands that it was trained on.
"""

import random
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import safetensors.torch
import torch

from signserve.hands import Detector
from signserve.hands.hand import MAX_HANDS
from signserve.media.image import decode_still
from signserve.networks.mediapipe import hand_landmarks, palms
from signserve.settings import Settings

PICTURES_PER_FOLDER = 50
# The share of pictures whose peaks must fit. The palm network has no ReLU6, and its rare peaks would waste the range.
COVERED = {"landmarks": 1, "palms": 0.75}
LEVELS_FILES = {"landmarks": hand_landmarks.LEVELS_FILE, "palms": palms.LEVELS_FILE}


class MeasuringRuntime:
    """Runs the detector in plain torch, and notes what enters each convolution of one of its networks."""

    def __init__(self, measured):
        self._measured = measured
        self.peaks, self.means = defaultdict(list), defaultdict(list)

    def load(self, specs):
        landmarks, *passes = networks = [each.build() for each in specs]
        for graph in [landmarks] if self._measured == "landmarks" else [each.layers for each in passes]:
            for number, stage in enumerate(graph.stages()):
                stage.register_forward_pre_hook(partial(self._note, str(number)))
        return [partial(_run, network) for network in networks]

    def _note(self, name, _stage, inputs):
        self.peaks[name].append(inputs[0].abs().amax((0, 2, 3)))
        self.means[name].append(inputs[0].mean((0, 2, 3)))


def _run(network, picture):
    return [output[0].numpy() for output in network(torch.from_numpy(picture)[None])]


def main():
    _, measured, *folders = sys.argv
    settings, runtime = Settings(), MeasuringRuntime(measured)
    detector = Detector(runtime, settings.cache_dir)
    for folder in folders:
        paths = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".jpg", ".png"))
        for path in random.Random(0).sample(paths, min(PICTURES_PER_FOLDER, len(paths))):
            detector.detect(decode_still(path.read_bytes(), settings.max_pixels), MAX_HANDS)
    levels = {
        name: torch.stack(
            [torch.stack(peaks).quantile(COVERED[measured], 0), torch.stack(runtime.means[name]).mean(0)]
        ).half()
        for name, peaks in runtime.peaks.items()
    }
    safetensors.torch.save_file(levels, LEVELS_FILES[measured])


if __name__ == "__main__":
    main()
