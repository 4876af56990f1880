"""Augments batches of two hands' joints, afresh at each training step."""

import torch
from torch import Tensor

from signserve.training.augmentation.stills import augment_joints, random_rotations, random_signs

# Standard deviations. Each hand turns on its own; the camera only rolls.
_HAND_TURN_DEGREES, _CAMERA_TURN_DEGREES = (18, 28, 10), (0, 0, 8)
_RELAXED_TURN_DEGREES = (40, 40, 70)
_HAND_ZOOM, _GAP_ZOOM, _HAND_SHIFT = 0.08, 0.2, 0.2
# Where an idle hand lies from the signing one, in that hand's radii: a mean and a standard deviation.
_LAP, _LAP_SPREAD = (0, 7, 0), (4, 1.5, 0)
# Probabilities.
_LOST_HAND, _IDLE_HAND = 0.08, 0.15


def augment_pairs(joints: Tensor) -> Tensor:
    """Rotate, scale and move each hand, and sometimes add an idle hand or drop one of two."""
    count = len(joints)
    present = joints.abs().sum((2, 3), keepdim=True) > 0
    centres = joints.mean(2, keepdim=True)
    shapes = joints - centres

    # The other hand of a one-handed sign may lie in view. Another example's stands in, turned any way.
    idle = ~present & (torch.rand(count, 1, 1, 1) < _IDLE_HAND)
    shapes = torch.where(
        idle, (shapes[:, 0].roll(1, 0) @ random_rotations(count, _RELAXED_TURN_DEGREES))[:, None], shapes
    )
    lap = torch.randn(count, 1, 1, 3) * torch.tensor(_LAP_SPREAD) + torch.tensor(_LAP)
    centres = torch.where(idle, lap, centres) * (torch.randn(count, 1, 1, 3) * _GAP_ZOOM).exp()

    radii = shapes.square().sum(3, keepdim=True).mean(2, keepdim=True).sqrt().clamp(min=1e-4)
    turned = augment_joints((shapes / radii).flatten(0, 1), _HAND_TURN_DEGREES, mirror=False).view_as(shapes)
    joints = (
        turned * radii * (torch.randn_like(radii) * _HAND_ZOOM).exp()
        + centres
        + torch.randn_like(centres) * _HAND_SHIFT
    )
    joints = joints @ random_rotations(count, _CAMERA_TURN_DEGREES)[:, None]
    joints[..., 0] *= random_signs(count).view(count, 1, 1)

    # Hands that touch are often found as one.
    lost = present.all(1, keepdim=True) & (torch.rand(count, 1, 1, 1) < _LOST_HAND)
    lost = lost & (torch.randint(2, (count, 1, 1, 1)) == torch.arange(2).view(1, 2, 1, 1))
    return joints * ((present | idle) & ~lost)
