"""A multilayer perceptron on one hand's joints, their distances and the directions of its bones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.encoders.mirroring import mean_with_mirror_image

_JOINTS = 21
# The joint that each of joints 1 to 20 hangs from: the wrist, or the one before it.
PARENTS = [0 if joint % 4 == 1 else joint - 1 for joint in range(1, _JOINTS)]


class LandmarkMlp(nn.Module):
    """The encoder `landmark-mlp-v1`, for the shape of one hand."""

    pairs: Tensor
    parents: Tensor

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("pairs", torch.triu_indices(_JOINTS, _JOINTS, 1), persistent=False)
        self.register_buffer("parents", torch.tensor(PARENTS), persistent=False)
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
        """Encode joints shaped batch, joint, xyz. Outside training, a hand and its mirror image encode alike."""
        return self.encode(joints) if self.training else mean_with_mirror_image(self.encode, joints)

    def encode(self, joints: Tensor) -> Tensor:
        """Encode the joints as they are given, without mirroring."""
        spans = joints.index_select(1, self.pairs[0]) - joints.index_select(1, self.pairs[1])
        bones = functional.normalize(joints[:, 1:] - joints.index_select(1, self.parents), dim=2, eps=1e-4)
        measures = torch.cat([joints.flatten(1), spans.square().sum(2).sqrt(), bones.flatten(1)], dim=1)
        features: Tensor = self.layers(measures)
        return features
