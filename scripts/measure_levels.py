"""Measures the levels inside the landmark network, which rounding it to 8 bits needs.

Usage: python scripts/measure_levels.py FOLDER...

The committed file is from asl/lee, asl/rahman, asl/massey-1, asl-digits/ankara-1, arsl/arasl2018, sibi/erfit-1 and
tunisian-words: colour, grey, cut-out and overexposed hands, and none of those that parity is reported on.
"""

import random
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import safetensors.torch
import torch

from signserve.hands import Detector
from signserve.media.image import decode_still
from signserve.networks.mediapipe.hand_landmarks import LEVELS_FILE
from signserve.settings import Settings

PICTURES_PER_FOLDER = 50


class MeasuringRuntime:
    """Runs the detector in plain torch, and notes what enters each convolution of its landmark network."""

    def __init__(self):
        self.peaks, self.means = defaultdict(list), defaultdict(list)

    def load(self, specs):
        landmarks, *palms = (each.build() for each in specs)
        for number, stage in enumerate(landmarks.stages()):
            stage.register_forward_pre_hook(partial(self._note, str(number)))
        return [partial(_run, network) for network in (landmarks, *palms)]

    def _note(self, name, _stage, inputs):
        self.peaks[name].append(inputs[0].abs().amax((0, 2, 3)))
        self.means[name].append(inputs[0].mean((0, 2, 3)))


def _run(network, picture):
    return [output[0].numpy() for output in network(torch.from_numpy(picture)[None])]


def main():
    settings, runtime = Settings(), MeasuringRuntime()
    detector = Detector(runtime, settings.cache_dir)
    for folder in sys.argv[1:]:
        paths = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".jpg", ".png"))
        for path in random.Random(0).sample(paths, PICTURES_PER_FOLDER):
            detector.detect(decode_still(path.read_bytes(), settings.max_pixels))
    levels = {
        name: torch.stack([torch.stack(peaks).amax(0), torch.stack(runtime.means[name]).mean(0)]).half()
        for name, peaks in runtime.peaks.items()
    }
    safetensors.torch.save_file(levels, LEVELS_FILE)


if __name__ == "__main__":
    main()
