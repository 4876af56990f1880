"""Removes channels that training left unused."""

import math
from collections.abc import Sequence

import torch
from torch import nn

_UNUSED_BELOW = 1e-4
# Vector kernels work on this many channels at a time, so dropping fewer saves nothing.
_CHANNEL_BLOCK = 16


def drop_unread_channels(expand: nn.Conv2d, depthwise: nn.Conv2d, readers: Sequence[nn.Conv2d | nn.Linear]) -> None:
    """Narrow an inverted residual block, in place, to the channels that a later layer reads."""
    use = torch.cat([reader.weight.detach().flatten(1) for reader in readers]).abs().amax(0)
    count = math.ceil(int((use >= _UNUSED_BELOW).sum()) / _CHANNEL_BLOCK) * _CHANNEL_BLOCK
    kept = use.argsort(descending=True, stable=True)[:count].sort().values
    for layer in (expand, depthwise):
        for name, values in list(layer.named_parameters()):
            setattr(layer, name, nn.Parameter(values[kept]))
    depthwise.groups = len(kept)
    for reader in readers:
        reader.weight = nn.Parameter(reader.weight[:, kept])
