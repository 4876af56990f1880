"""Rounds a chain of convolutions to 8 bits, in the form that a compiler runs as whole numbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

# A channel that stayed quieter than this while it was measured may still be active on other pictures.
_LOWEST_PEAK = 0.2
# Without VNNI, x86 adds pairs of products in 16 bits, which weights of more than 7 bits would overflow. A depthwise
# kernel has no pair of channels to add.
_LARGEST_WEIGHT, _LARGEST_DEPTHWISE_WEIGHT = 63, 127


class _Levels(NamedTuple):
    """The peak and mean activation of each channel that enters a convolution, measured on real pictures."""

    peaks: Tensor
    means: Tensor


class _RoundedMaps(nn.Module):
    def __init__(self, step: float, lowest: int) -> None:
        super().__init__()
        self._grid = step, 0, lowest, lowest + 255

    def forward(self, maps: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(maps, *self._grid)


class _RoundedKernel(nn.Module):
    def __init__(self, kernel: Tensor) -> None:
        super().__init__()
        largest = _LARGEST_DEPTHWISE_WEIGHT if kernel.shape[1] == 1 else _LARGEST_WEIGHT
        self.steps = nn.Buffer(kernel.abs().amax((1, 2, 3)).clamp(min=1e-9) / largest)
        self.zeros = nn.Buffer(torch.zeros(len(kernel), dtype=torch.int32))

    def forward(self, kernel: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(kernel, self.steps, self.zeros, 0, -127, 127)


@torch.no_grad()
def round_to_int8(stages: Sequence[Any], levels_file: Path) -> None:
    """Quantise a chain of stages in place. Each is a sequence of padding, convolution and activation.

    The first stage reads a picture's own 8 bits. Only the next stage may read a stage that ends in ReLU6.

    Each channel gets its own scale, and each bias is corrected for the rounding. Without either, the error would be two
    or three times as large.
    """
    measured = safetensors.torch.load_file(levels_file)
    levels = [_Levels(*measured[str(number)].float()) for number in range(len(stages))]
    inputs = [(_RoundedMaps(1, 0), levels[0].means)]
    for before, stage, (peaks, means) in zip(stages[:-1], stages[1:], levels[1:], strict=True):
        if isinstance(before[2], nn.ReLU6):
            steps = peaks.clamp(min=_LOWEST_PEAK) / 255
            _rescale(before[1], stage[1], steps)
            # Rounding clips at both ends already.
            before[2] = nn.Identity()
            inputs.append((_RoundedMaps(1, 0), means / steps))
        else:
            inputs.append((_RoundedMaps(float(peaks.max()) / 127, -128), means))
    for stage, (rounding, means) in zip(stages, inputs, strict=True):
        _round_kernel(stage[1], means)
        # Ahead of the padding, which a compiler can then fold into the convolution.
        stage.insert(0, rounding)


def _rescale(writer: Any, reader: Any, steps: Tensor) -> None:
    """Rescale two convolutions so that the channels between them count in `steps`."""
    writer.weight /= steps.view(-1, 1, 1, 1)
    writer.bias /= steps
    reader.weight *= _along_inputs(reader, steps)


def _round_kernel(convolution: Any, means: Tensor) -> None:
    rounding = _RoundedKernel(convolution.weight)
    lost = convolution.weight - rounding(convolution.weight)
    convolution.bias += (lost * _along_inputs(convolution, means)).sum((1, 2, 3))
    register_parametrization(convolution, "weight", rounding)


def _along_inputs(convolution: nn.Conv2d, per_channel: Tensor) -> Tensor:
    return per_channel.view(convolution.groups, -1, 1, 1)
