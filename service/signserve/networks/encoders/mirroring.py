"""Makes a network on joints answer alike for left- and right-handed signers."""

from collections.abc import Callable

import torch
from torch import Tensor


def mean_with_mirror_image(encode: Callable[[Tensor], Tensor], joints: Tensor) -> Tensor:
    """Return the mean of the encodings of these joints and of their mirror image."""
    mirrored = torch.cat([-joints[..., :1], joints[..., 1:]], dim=-1)
    as_given, flipped = encode(torch.cat([joints, mirrored])).chunk(2)
    return (as_given + flipped) / 2
