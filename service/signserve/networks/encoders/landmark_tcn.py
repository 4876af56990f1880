"""A temporal convolution on two hands' shapes, places and travel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.encoders.landmark_mlp import PARENTS
from signserve.networks.encoders.mirroring import mean_with_mirror_image

# The wrist, the fingertips, and the outer knuckles.
_OUTLINE = [0, 4, 8, 12, 16, 20, 5, 17]
_TIPS = slice(4, None, 4)


class LandmarkTcn(nn.Module):
    """The encoder `landmark-tcn-v1`, for the hands' movement through a sign.

    `framed` adds the hands' place in the picture. That stands in for their place on the body, so it suits data that is
    filmed as the model will be used.
    """

    pairs: Tensor
    parents: Tensor

    def __init__(self, width: int = 128, framed: bool = True) -> None:
        super().__init__()
        self.width = 2 * width
        self._framed = framed
        self.register_buffer("pairs", torch.combinations(torch.tensor(_OUTLINE)).T, persistent=False)
        self.register_buffer("parents", torch.tensor(PARENTS), persistent=False)
        self.shape = nn.Linear(3 * 21 + 3 * len(PARENTS) + self.pairs.shape[1], width)
        self.travel = nn.Linear(20 + 2 * framed, width)
        self.hand = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation),
                nn.BatchNorm1d(width),
                nn.GELU(),
                nn.Dropout(0.1),
            )
            for dilation in (1, 2, 4)
        )

    def forward(self, joints: Tensor) -> Tensor:
        """Encode joints shaped batch, time, hand, joint, xyz, with zeros for a missing hand."""
        return self._encode(joints) if self.training else mean_with_mirror_image(self._encode, joints)

    def _encode(self, joints: Tensor) -> Tensor:
        present = (joints.abs().sum((3, 4)) > 0).to(joints.dtype)[..., None]
        centres = joints.mean(3)
        shapes = joints - centres[:, :, :, None]
        radii = shapes.square().sum(4).mean(3, keepdim=True).sqrt().clamp(min=1e-4)
        shapes = shapes / radii[..., None]
        hands = self.shape(self._shape_measures(shapes))
        hands = hands + self.travel(self._travel_measures(centres[..., :2], radii, shapes, present))
        # A sum, because which hand the tracker met first means nothing.
        steps = (self.hand(hands) * present).sum(2).transpose(1, 2)
        for block in self.blocks:
            steps = steps + block(steps)
        return torch.cat([steps.mean(2), steps.amax(2) / 2], dim=1)

    def _shape_measures(self, shapes: Tensor) -> Tensor:
        spans = shapes.index_select(3, self.pairs[0]) - shapes.index_select(3, self.pairs[1])
        bones = functional.normalize(shapes[:, :, :, 1:] - shapes.index_select(3, self.parents), dim=4, eps=1e-4)
        return torch.cat([shapes.flatten(3), bones.flatten(3), spans.square().sum(4).sqrt() - 1.5], dim=3)

    def _travel_measures(self, centres: Tensor, radii: Tensor, shapes: Tensor, present: Tensor) -> Tensor:
        def mean(values: Tensor, over: tuple[int, ...]) -> Tensor:
            return (values * present).sum(over, keepdim=True) / present.sum(over, keepdim=True).clamp(min=1)

        def change(values: Tensor) -> Tensor:
            return (values - _earlier(values)) * _earlier(present)

        # Lengths are in hands, so that the distance from the camera does not matter.
        hand = 3 * mean(radii, (1, 2)).clamp(min=1e-4)
        partner = present.flip(2)
        # The factors bring each measure to about the same range.
        measures = [
            (centres - mean(centres, (1, 2))) / hand,
            2 * (centres - mean(centres, (1,))) / hand,
            4 * change(centres) / hand,
            (centres.flip(2) - centres) / hand * partner,
            partner,
            3 * (3 * radii / hand).log(),
            2 * change(shapes[:, :, :, _TIPS, :2].flatten(3)),
            *([4 * centres] if self._framed else []),
        ]
        # Near-linear for the small moves that tell signs apart, and gentle on a tracker's wild ones.
        return torch.cat(measures, dim=3).asinh()


def _earlier(values: Tensor) -> Tensor:
    return torch.cat([values[:, :1], values[:, :-1]], dim=1)
