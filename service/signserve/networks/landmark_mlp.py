"""A multilayer perceptron on one hand's joints, their distances and the directions of its bones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_JOINTS = 21
# The joint that each of joints 1 to 20 hangs from: the wrist, or the one before it.
PARENTS = [0 if joint % 4 == 1 else joint - 1 for joint in range(1, _JOINTS)]


class LandmarkMlp(nn.Module):
    pairs: Tensor
    parents: Tensor
    mirror: Tensor

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("pairs", torch.triu_indices(_JOINTS, _JOINTS, 1), persistent=False)
        self.register_buffer("parents", torch.tensor(PARENTS), persistent=False)
        self.register_buffer("mirror", torch.tensor([-1.0, 1.0, 1.0]), persistent=False)
        measures = 3 * _JOINTS + self.pairs.shape[1] + 3 * len(PARENTS)
        self.layers = nn.Sequential(
            nn.BatchNorm1d(measures),
            nn.Linear(measures, width),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(width, width),
            nn.GELU(),
        )

    def forward(self, joints: Tensor) -> Tensor:
        if self.training:
            return self._encode(joints)
        # The mean over a hand and its mirror image is the same for left and right, by construction.
        return self._encode(torch.cat([joints, joints * self.mirror])).view(2, -1, self.width).mean(0)

    def _encode(self, joints: Tensor) -> Tensor:
        spans = joints.index_select(1, self.pairs[0]) - joints.index_select(1, self.pairs[1])
        bones = functional.normalize(joints[:, 1:] - joints.index_select(1, self.parents), dim=2, eps=1e-4)
        measures = torch.cat([joints.flatten(1), spans.square().sum(2).sqrt(), bones.flatten(1)], dim=1)
        features: Tensor = self.layers(measures)
        return features
