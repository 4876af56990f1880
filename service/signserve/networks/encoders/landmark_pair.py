"""A perceptron on two hands: the shape of each, and how it lies against the other."""

import torch
from torch import Tensor, nn

from signserve.networks.encoders.landmark_mlp import LandmarkMlp
from signserve.networks.encoders.mirroring import mean_with_mirror_image

# The wrist and the fingertips.
_ENDS = slice(None, None, 4)


class LandmarkPair(nn.Module):
    """The encoder `landmark-pair-v1`, for a still of one or two hands."""

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.width = width
        self.shape = LandmarkMlp(width)
        self.relation = nn.Sequential(nn.Linear(4 + 6 * 6, width), nn.GELU())
        self.hand = nn.Sequential(nn.Linear(2 * width, width), nn.GELU())

    def forward(self, joints: Tensor) -> Tensor:
        """Encode joints shaped batch, hand, joint, xyz, with zeros for a missing hand."""
        return self._encode(joints) if self.training else mean_with_mirror_image(self._encode, joints)

    def _encode(self, joints: Tensor) -> Tensor:
        present = (joints.abs().sum((2, 3)) > 0).to(joints.dtype)[..., None]
        centres = joints.mean(2)
        shapes = joints - centres[:, :, None]
        radii = shapes.square().sum(3).mean(2, keepdim=True).sqrt().clamp(min=1e-4)
        shape = self.shape.encode((shapes / radii[..., None]).flatten(0, 1)).unflatten(0, (-1, 2))

        # Without z: the detector gives each hand's depth from its own wrist.
        ends = joints[:, :, _ENDS, :2]
        gaps = (ends[:, :, :, None] - ends.flip(1)[:, :, None]).square().sum(4).sqrt().flatten(2)
        offset = (centres.flip(1) - centres)[..., :2]
        relation = torch.cat([present, (radii.flip(1) / radii).log(), offset.asinh(), gaps.asinh() - 2], dim=2)
        hands: Tensor = self.hand(torch.cat([shape, self.relation(relation * present.flip(1))], dim=2))
        # A sum, so that it does not matter which hand is held higher.
        return (hands * present).sum(1)
