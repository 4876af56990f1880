"""The memory layout in which torch's convolutions run fastest."""

import torch
from torch import nn


def to_channels_last(module: nn.Module) -> None:
    """Store a module's 2-D and 3-D kernels channels-last.

    `Module.to` cannot do this, since it takes one format and fails on kernels of another rank.
    """
    for weight in module.parameters():
        if layout := {4: torch.channels_last, 5: torch.channels_last_3d}.get(weight.ndim):
            weight.data = weight.data.contiguous(memory_format=layout)
