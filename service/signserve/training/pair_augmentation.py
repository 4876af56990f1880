"""Fresh random changes to each batch of two hands' joints."""

import torch
from torch import Tensor

from signserve.training.augmentation import augment_joints, random_signs, random_turns

# Standard deviations. Each hand turns on its own; the camera only rolls.
_HAND_TURN_DEGREES, _CAMERA_TURN_DEGREES = (18, 28, 10), (0, 0, 8)
_LOST_HAND, _IDLE_HAND = 0.08, 0.15


def augment_pairs(joints: Tensor) -> Tensor:
    count = len(joints)
    present = joints.abs().sum((2, 3), keepdim=True) > 0
    centres = joints.mean(2, keepdim=True)
    shapes = joints - centres

    # The other hand of a one-handed sign may lie in view. Another example's stands in, turned any way.
    idle = ~present & (torch.rand(count, 1, 1, 1) < _IDLE_HAND)
    shapes = torch.where(idle, (shapes[:, 0].roll(1, 0) @ random_turns(count, (40, 40, 70)))[:, None], shapes)
    lap = torch.randn(count, 1, 1, 3) * torch.tensor([4, 1.5, 0]) + torch.tensor([0, 7, 0])
    centres = torch.where(idle, lap, centres) * (torch.randn(count, 1, 1, 3) * 0.2).exp()

    radii = shapes.square().sum(3, keepdim=True).mean(2, keepdim=True).sqrt().clamp(min=1e-4)
    turned = augment_joints((shapes / radii).flatten(0, 1), _HAND_TURN_DEGREES, mirror=False).view_as(shapes)
    joints = turned * radii * (torch.randn_like(radii) * 0.08).exp() + centres + torch.randn_like(centres) * 0.2
    joints = joints @ random_turns(count, _CAMERA_TURN_DEGREES)[:, None]
    joints[..., 0] *= random_signs(count).view(count, 1, 1)

    # Hands that touch are often found as one.
    lost = present.all(1, keepdim=True) & (torch.rand(count, 1, 1, 1) < _LOST_HAND)
    lost = lost & (torch.randint(2, (count, 1, 1, 1)) == torch.arange(2).view(1, 2, 1, 1))
    return joints * ((present | idle) & ~lost)
