"""Standardises pictures and clips, so that a dim room or a colour cast looks like any other."""

from torch import Tensor

# About four levels in 255, so that the noise of a flat picture is not amplified.
_MIN_CONTRAST = 0.016


def standardised(levels: Tensor) -> Tensor:
    """Return a channels-first batch with each item's channels centred, and its contrast scaled to about 1."""
    space = tuple(range(2, levels.ndim))
    centred = levels - levels.mean(space, keepdim=True)
    contrast = centred.square().mean((1, *space), keepdim=True).sqrt()
    return centred / (contrast + _MIN_CONTRAST)
