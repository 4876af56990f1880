"""The convolutional block attention module of Woo et al. (2018), on video as in Khan et al. (2022)."""

import torch
from torch import Tensor, nn


class Cbam(nn.Module):
    """Channel attention followed by spatial attention. Both are two-dimensional, with time folded into the batch."""

    def __init__(self, channels: int, reduction: int = 16, kernel: int = 3) -> None:
        super().__init__()
        hidden = max(channels // reduction, 4)
        self.channel = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Conv2d(2, 1, kernel, padding=kernel // 2)

    def forward(self, video: Tensor) -> Tensor:
        """Reweight feature maps shaped batch, channels, time, height, width."""
        count, channels, steps, height, width = video.shape
        maps = video.transpose(1, 2).reshape(count * steps, channels, height, width)
        what = self.channel(maps.mean((2, 3))) + self.channel(maps.amax((2, 3)))
        maps = maps * what.sigmoid()[..., None, None]
        where = self.spatial(torch.stack([maps.mean(1), maps.amax(1)], dim=1))
        attended: Tensor = maps * where.sigmoid()
        return attended.reshape(count, steps, channels, height, width).transpose(1, 2)
