"""CapsNet with routing by agreement (Sabour, Frosst and Hinton, 2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.auxiliary_loss import WithAuxiliaryLoss

CAPSULE = 16
_PRIMARY, _PRIMARY_KINDS, _GRID = 8, 8, 6
_ROUNDS = 3


class Capsules(WithAuxiliaryLoss):
    """A capsule network with one output capsule for each class, whose length says that the class is present."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.primary = nn.Sequential(
            nn.Conv2d(3, 32, 5, stride=2, padding=2, bias=False),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.Conv2d(32, 64, 5, stride=2, padding=2, bias=False),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Conv2d(64, _PRIMARY_KINDS * _PRIMARY, 5, stride=2, padding=2),
            nn.AdaptiveAvgPool2d(_GRID),
        )
        self.votes = nn.Parameter(0.1 * torch.randn(_PRIMARY_KINDS * _GRID**2, _PRIMARY, classes * CAPSULE))

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the classes' capsules for NHWC pictures with levels from 0 to 255."""
        maps = self.primary(pictures.permute(0, 3, 1, 2).to(self.votes.dtype) / 127.5 - 1)
        primary = _squash(maps.permute(0, 2, 3, 1).reshape(len(maps), -1, _PRIMARY))
        # Batch, class, primary capsule, pose.
        votes = (primary.transpose(0, 1) @ self.votes).unflatten(2, (-1, CAPSULE)).permute(1, 2, 0, 3).contiguous()
        agreement = torch.zeros_like(votes[..., :1])
        for _ in range(_ROUNDS - 1):
            agreement = agreement + votes.detach() @ _routed(votes.detach(), agreement)[..., None]
        capsules = _routed(votes, agreement)
        if self.training:
            self._lengths = capsules.float().norm(dim=2)
        return capsules

    def loss(self, targets: Tensor) -> Tensor:
        """Return the paper's margin loss, with its margins of 0.9 and 0.1."""
        is_there = functional.one_hot(targets, self._lengths.shape[1]).bool()
        too_short, too_long = (0.9 - self._lengths).relu().square(), (self._lengths - 0.1).relu().square()
        return torch.where(is_there, too_short, 0.5 * too_long).sum(1).mean()


def _routed(votes: Tensor, agreement: Tensor) -> Tensor:
    # Not a matrix product. On a GPU torch compiles a kernel for that one's gradient, which takes a C compiler.
    return _squash((agreement.softmax(1) * votes).sum(2))


def _squash(vectors: Tensor) -> Tensor:
    squared = vectors.square().sum(-1, keepdim=True)
    return vectors * (squared + 1e-6).sqrt() / (1 + squared)
