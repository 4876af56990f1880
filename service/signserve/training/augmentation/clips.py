"""Augments batches of clips, afresh at each training step: another tempo, another signer, a worse tracker."""

import torch
from torch import Tensor

from signserve.training.augmentation.stills import augment_crops, random_rotations, random_signs

# Standard deviations. Each hand turns on its own; the camera only rolls.
_HAND_TURN_DEGREES, _CAMERA_TURN_DEGREES = (15, 22, 9), (0, 0, 8)
_RELAXED_TURN_DEGREES = (40, 40, 70)
_STRETCH = (0.1, 0.1, 0.2)
_HAND_ZOOM, _PATH_ZOOM, _CAMERA_ZOOM, _TEMPO = 0.06, 0.2, 0.15, 0.25
_HAND_SHIFT, _CAMERA_SHIFT = 0.08, 0.07

_MAX_JITTER = 0.025
# The most that is added before and after a sign, as a share of its length.
_MAX_REST = 0.4
# Probabilities.
_WITH_REST, _IDLE_HAND = 0.35, 0.2
# Where a lowered hand and an idle one lie, in hand sizes: a mean and a standard deviation.
_LOWERED, _LOWERED_SPREAD = (0, 1.6, 0), (0.5, 0.5, 0)
_LAP, _LAP_SPREAD = (0, 2.2, 0), (1.2, 0.4, 0)


def augment_clip_pixels(clips: Tensor) -> Tensor:
    """Retime each clip, and give all its frames one random change of crop and light."""
    count, steps, size, _, channels = clips.shape
    order = (_retimed(count, steps).clamp(0, 1) * (steps - 1)).round().long()
    clips = clips[torch.arange(count)[:, None], order]
    # Side by side as channels, all the frames of a clip get the same turn and light.
    crops = augment_crops(clips.permute(0, 2, 3, 4, 1).flatten(3), channels)
    return crops.view(count, size, size, channels, steps).permute(0, 4, 1, 2, 3).contiguous()


def augment_sequences(joints: Tensor) -> Tensor:
    """Retime, rotate, scale and mirror sequences of joints, and add rests, idle hands and lost frames."""
    count, steps = joints.shape[:2]
    phases = _retimed(count, steps, overrun=_MAX_REST)
    joints, present = _resampled(joints, phases.clamp(0, 1))
    centres = joints.mean(3, keepdim=True)
    shapes = joints - centres
    hand = 3 * _mean(shapes.square().sum(4, keepdim=True).mean(3, keepdim=True).sqrt(), present)
    middle = _mean(centres, present)
    shapes, places = shapes / hand, (centres - middle) / hand

    # Another clip's hand stands in for a relaxed one, turned any way.
    relaxed = (shapes * present).sum(1, keepdim=True) / present.sum(1, keepdim=True).clamp(min=1)
    relaxed = relaxed[torch.arange(count), :, present.sum(1).view(count, -1).argmax(1)][:, :, None].roll(1, 0)
    relaxed = relaxed @ random_rotations(count, _RELAXED_TURN_DEGREES).view(count, 1, 1, 3, 3)
    shapes, places = _raised_and_lowered(shapes, places, relaxed, phases)
    shapes, places, present = _with_idle_hand(shapes, places, present, relaxed)

    shapes = shapes * _factors(_STRETCH, count, 1, 1, 1, 3) * _factors(_HAND_ZOOM, count, 1, 2, 1, 1)
    shapes = shapes @ random_rotations(2 * count, _HAND_TURN_DEGREES).view(count, 1, 2, 3, 3)
    places = places * _factors(_PATH_ZOOM, count, 1, 1, 1, 3) + torch.randn(count, 1, 2, 1, 3) * _HAND_SHIFT
    shake = torch.rand(count, 1, 1, 1, 1) * _MAX_JITTER
    joints = shapes + places + (torch.randn_like(shapes) + torch.randn_like(places)) * shake
    joints = joints @ random_rotations(count, _CAMERA_TURN_DEGREES).view(count, 1, 1, 3, 3)
    joints = (joints * hand + middle + torch.randn_like(middle) * _CAMERA_SHIFT) * _factors(
        _CAMERA_ZOOM, count, 1, 1, 1, 1
    )
    joints[..., 0] *= random_signs(count).view(count, 1, 1, 1)
    return joints * _partly_lost(present)


def _retimed(count: int, steps: int, overrun: float = 0.0) -> Tensor:
    """Return, for each step, the phase of the sign that it shows. Outside 0 to 1 is before or after the sign."""
    # Each end moves by between a tenth outwards and 15% inwards.
    trimmed = torch.rand(count, 2) * 0.25 - 0.1
    start, end = torch.where(
        torch.rand(count, 1) < _WITH_REST * (overrun > 0), -overrun * torch.rand(count, 2), trimmed
    ).T
    pace = torch.linspace(0, 1, steps) ** _factors(_TEMPO, count, 1) if steps > 1 else torch.rand(count, 1)
    phases: Tensor = start[:, None] + pace * (1 - end - start)[:, None]
    return phases


def _resampled(joints: Tensor, phases: Tensor) -> tuple[Tensor, Tensor]:
    """Return the joints at these phases, and which hands are present. Half the clips are interpolated."""
    count, steps = phases.shape
    clips, positions = torch.arange(count)[:, None], phases * (steps - 1)
    near, before, after = (joints[clips, each.long()] for each in (positions.round(), positions, positions.ceil()))
    smooth = _present(before) & _present(after) & _chance(0.5, count)
    resampled = torch.where(smooth, before.lerp(after, positions.frac().view(count, steps, 1, 1, 1)), near)
    # A clip must keep a hand.
    resampled = torch.where(_present(resampled).flatten(1).any(1).view(count, 1, 1, 1, 1), resampled, joints)
    return resampled, _present(resampled)


def _raised_and_lowered(shapes: Tensor, places: Tensor, relaxed: Tensor, phases: Tensor) -> tuple[Tensor, Tensor]:
    """Lower and relax the hands before and after the sign, as people do even if the data does not show it."""
    count, steps = phases.shape
    outside = torch.maximum(-phases, phases - 1).view(count, steps, 1, 1, 1)
    away = ((outside - 0.08) / 0.25).clamp(0, 1)
    drop = torch.randn(count, 1, 2, 1, 3) * torch.tensor(_LOWERED_SPREAD) + torch.tensor(_LOWERED)
    return shapes.lerp(relaxed, away * torch.rand(count, 1, 1, 1, 1)), places + away * drop


def _with_idle_hand(shapes: Tensor, places: Tensor, present: Tensor, relaxed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Add a second hand, lying in the lap, to some one-handed signs."""
    count = len(shapes)
    idle = ~present.any(1, keepdim=True) & _chance(_IDLE_HAND, count)
    lap = torch.randn(count, 1, 1, 1, 3) * torch.tensor(_LAP_SPREAD) + torch.tensor(_LAP)
    return torch.where(idle, relaxed.roll(1, 0), shapes), torch.where(idle, lap, places), present | idle


def _partly_lost(present: Tensor) -> Tensor:
    """Drop hands as a tracker does: from up to a fifth of the frames, and sometimes for a stretch."""
    count, steps = present.shape[:2]
    flicker = torch.rand(present.shape) < torch.rand(count, 1, 1, 1, 1) * 0.25 - 0.05
    distance = (torch.linspace(0, 1, steps).view(1, steps, 1, 1, 1) - torch.rand(count, 1, 2, 1, 1)).abs()
    kept = present & ~flicker & (distance > torch.rand(count, 1, 2, 1, 1) - 0.8)
    return torch.where(kept.flatten(1).any(1).view(count, 1, 1, 1, 1), kept, present)


def _present(joints: Tensor) -> Tensor:
    return joints.abs().sum((3, 4), keepdim=True) > 0


def _mean(values: Tensor, present: Tensor) -> Tensor:
    return ((values * present).sum((1, 2), keepdim=True) + 1e-6) / present.sum((1, 2), keepdim=True).clamp(min=1)


def _chance(share: float, count: int) -> Tensor:
    return torch.rand(count, 1, 1, 1, 1) < share


def _factors(spread: float | tuple[float, ...], *shape: int) -> Tensor:
    return (torch.randn(shape) * torch.tensor(spread)).exp()
