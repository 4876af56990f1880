"""Augments batches of hand joints and of crops, afresh at each training step."""

import math

import torch
from torch import Tensor
from torch.nn import functional

# Standard deviations. People turn the hand about the vertical far more than they tilt it.
_PITCH_YAW_ROLL_DEGREES = (25, 40, 15)
_STRETCH = (0.12, 0.12, 0.24)
_JOINT_JITTER = 0.05
_CROP_RADIANS, _CROP_ZOOM, _CROP_STRETCH, _CROP_SHIFT, _UNEVEN_LIGHT = 0.17, 0.08, 0.06, 0.06, 0.25

_MAX_SATURATION = 1.4


def augment_joints(
    joints: Tensor, degrees: tuple[float, float, float] = _PITCH_YAW_ROLL_DEGREES, mirror: bool = True
) -> Tensor:
    """Stretch, rotate, mirror and jitter each hand's joints, and normalise them again."""
    count = len(joints)
    turns = random_rotations(count, degrees)
    joints = (joints * (torch.randn(count, 1, 3) * torch.tensor(_STRETCH)).exp()) @ turns
    if mirror:
        joints[:, :, 0] *= random_signs(count)[:, None]
    joints = joints + torch.randn_like(joints) * _JOINT_JITTER
    joints = joints - joints.mean(1, keepdim=True)
    return joints / joints.square().sum(2, keepdim=True).mean(1, keepdim=True).sqrt()


def augment_joints_from_either_side(joints: Tensor) -> Tensor:
    """Augment joints, and show half of the hands from behind."""
    # With the mirroring that follows, this is half a turn about the vertical.
    joints[:, :, 2] *= random_signs(len(joints))[:, None]
    return augment_joints(joints)


def augment_crops(crops: Tensor, colours: int = 3) -> Tensor:
    """Rotate, scale, shift, mirror and relight each crop.

    The last dimension may hold several pictures for each of the `colours`, which are then all changed alike.
    """
    count, size = crops.shape[:2]
    angles = torch.randn(count) * _CROP_RADIANS
    scales = (torch.randn(count, 1) * _CROP_ZOOM + torch.randn(count, 2) * _CROP_STRETCH).exp()
    scales[:, 0] *= random_signs(count)
    rotations = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(count, 2, 2)
    matrices = torch.cat([rotations * scales[:, None], torch.randn(count, 2, 1) * _CROP_SHIFT], dim=2)
    grid = functional.affine_grid(matrices, [count, 3, size, size], align_corners=False)
    levels = functional.grid_sample(crops.permute(0, 3, 1, 2).float(), grid, padding_mode="border", align_corners=False)

    if colours > 1:
        levels = levels.unflatten(1, (colours, -1))
        grey = levels.mean(1, keepdim=True)
        levels = (grey + (levels - grey) * torch.rand(count, 1, 1, 1, 1) * _MAX_SATURATION).flatten(1, 2)
    uneven_light = functional.interpolate((torch.randn(count, 1, 3, 3) * _UNEVEN_LIGHT).exp(), size, mode="bilinear")
    return (levels * uneven_light).clamp(0, 255).permute(0, 2, 3, 1).contiguous()


def random_rotations(count: int, pitch_yaw_roll_degrees: tuple[float, float, float]) -> Tensor:
    """Return random rotation matrices, with these standard deviations."""
    turns = torch.zeros(count, 3, 3)
    angles = torch.randn(count, 3) * torch.tensor(pitch_yaw_roll_degrees) * math.pi / 180
    turns[:, 2, 1], turns[:, 0, 2], turns[:, 1, 0] = angles.T
    return (turns - turns.mT).matrix_exp()


def random_signs(count: int) -> Tensor:
    """Return `count` random values of 1 or -1."""
    return torch.randint(2, (count,)) * 2 - 1
