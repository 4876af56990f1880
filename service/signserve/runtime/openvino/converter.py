"""The child process that turns torch modules into OpenVINO models. Its parent sends the jobs on stdin."""

import pickle
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from signserve.runtime.interface import ModuleSpec
from signserve.runtime.openvino.quiet_openvino import ov


class _UnfusedPrelu(nn.Module):
    """A PReLU that OpenVINO does not fuse into the convolution before it, where it costs four times as much."""

    def __init__(self, prelu: nn.PReLU) -> None:
        super().__init__()
        self.bend = nn.Parameter(prelu.weight - 1, requires_grad=False)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + maps.clamp(max=0) * self.bend.view(-1, *[1] * (maps.ndim - 2))


def convert(spec: ModuleSpec, folder: Path) -> None:
    """Build a spec's module, and save it in `folder` as an OpenVINO model for a batch of one."""
    module = spec.build()
    for name, layer in list(module.named_modules()):
        if name and isinstance(layer, nn.PReLU):
            module.set_submodule(name, _UnfusedPrelu(layer))
    examples = tuple(torch.from_numpy(each.example(1)) for each in spec.inputs)
    model = ov.convert_model(torch.export.export(module, examples))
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
