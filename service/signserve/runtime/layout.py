"""The memory layout in which torch's convolutions run fastest."""

import torch
from torch import nn


def to_channels_last(module: nn.Module) -> None:
    """`Module.to` takes one format, and fails on kernels of another rank."""
    for weight in module.parameters():
        if layout := {4: torch.channels_last, 5: torch.channels_last_3d}.get(weight.ndim):
            weight.data = weight.data.contiguous(memory_format=layout)
