"""The child process that turns torch modules into OpenVINO models. Its parent sends the jobs on stdin."""

import pickle
import sys
from pathlib import Path

import torch

from signserve.runtime.interface import Blueprint
from signserve.runtime.quiet_openvino import ov


def convert(blueprint: Blueprint, folder: Path) -> None:
    examples = tuple(torch.from_numpy(spec.example(1)) for spec in blueprint.inputs)
    model = ov.convert_model(torch.export.export(blueprint.build(), examples))
    model.reshape({index: list(example.shape) for index, example in enumerate(examples)})
    folder.mkdir()
    ov.save_model(model, folder / "model.xml", compress_to_fp16=False)


if __name__ == "__main__":
    try:
        for target, job in pickle.load(sys.stdin.buffer).items():
            convert(job, target)
    except Exception as error:
        # The parent reports the last line.
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split())[:400])
