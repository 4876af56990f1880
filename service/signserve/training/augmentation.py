"""Fresh random changes to each batch of features, on top of the fixed retakes of `views`."""

import math

import torch
from torch import Tensor
from torch.nn import functional

# Standard deviations. Strangers turn the hand about the vertical far more than they tilt it.
_PITCH_YAW_ROLL_DEGREES = (25, 40, 15)
_STRETCH = (0.12, 0.12, 0.24)
_JOINT_JITTER = 0.05


def augment_joints(
    joints: Tensor, degrees: tuple[float, float, float] = _PITCH_YAW_ROLL_DEGREES, mirror: bool = True
) -> Tensor:
    count = len(joints)
    turns = random_turns(count, degrees)
    joints = (joints * (torch.randn(count, 1, 3) * torch.tensor(_STRETCH)).exp()) @ turns
    if mirror:
        joints[:, :, 0] *= random_signs(count)[:, None]
    joints = joints + torch.randn_like(joints) * _JOINT_JITTER
    joints = joints - joints.mean(1, keepdim=True)
    return joints / joints.square().sum(2, keepdim=True).mean(1, keepdim=True).sqrt()


def augment_joints_from_either_side(joints: Tensor) -> Tensor:
    # With the mirroring that follows, this is half a turn about the vertical.
    joints[:, :, 2] *= random_signs(len(joints))[:, None]
    return augment_joints(joints)


def augment_crops(crops: Tensor, colours: int = 3) -> Tensor:
    """The last dimension may hold several pictures for each of the `colours`."""
    count, size = crops.shape[:2]
    angles = torch.randn(count) * 0.17
    scales = (torch.randn(count, 1) * 0.08 + torch.randn(count, 2) * 0.06).exp()
    scales[:, 0] *= random_signs(count)
    rotations = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], 1).view(count, 2, 2)
    matrices = torch.cat([rotations * scales[:, None], torch.randn(count, 2, 1) * 0.06], dim=2)
    grid = functional.affine_grid(matrices, [count, 3, size, size], align_corners=False)
    levels = functional.grid_sample(crops.permute(0, 3, 1, 2).float(), grid, padding_mode="border", align_corners=False)

    if colours > 1:
        levels = levels.unflatten(1, (colours, -1))
        grey = levels.mean(1, keepdim=True)
        levels = (grey + (levels - grey) * torch.rand(count, 1, 1, 1, 1) * 1.4).flatten(1, 2)
    uneven_light = functional.interpolate((torch.randn(count, 1, 3, 3) * 0.25).exp(), size, mode="bilinear")
    return (levels * uneven_light).clamp(0, 255).permute(0, 2, 3, 1).contiguous()


def random_turns(count: int, pitch_yaw_roll_degrees: tuple[float, float, float]) -> Tensor:
    """Rotation matrices, with these standard deviations."""
    turns = torch.zeros(count, 3, 3)
    angles = torch.randn(count, 3) * torch.tensor(pitch_yaw_roll_degrees) * math.pi / 180
    turns[:, 2, 1], turns[:, 0, 2], turns[:, 1, 0] = angles.T
    return (turns - turns.mT).matrix_exp()


def random_signs(count: int) -> Tensor:
    return torch.randint(2, (count,)) * 2 - 1
