"""The palm network's loss. Each hand trains the anchors that already predict it best, as in TOOD (Feng et al. 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from signserve.hands.detection.palms import HAND_PER_PALM
from signserve.hands.geometry import Square

_ANCHORS_PER_HAND = 4
_FOCUS = 1.5


def palm_loss(offsets: Tensor, logits: Tensor, anchors: Tensor, scenes: Sequence[Sequence[Square]]) -> Tensor:
    """Return the focal loss of the scores plus the errors of the boxes and directions, per positive anchor."""
    logits = logits[..., 0]
    owner = torch.tensor([index for index, squares in enumerate(scenes) for _ in squares])
    x, y, side, angle = torch.tensor([square for squares in scenes for square in squares]).float().T
    # The box and the direction that `Palms` would turn into each hand's crop.
    size, direction = (side / HAND_PER_PALM)[:, None], torch.stack([angle.sin(), -angle.cos()], dim=1)
    centre = torch.stack([x, y], dim=1) - direction * size / 2

    # From here on, a row for each hand and a column for each anchor.
    own, size, centre, direction = offsets[owner], size[:, None], centre[:, None], direction[:, None]
    shift_error = ((anchors + own[..., :2] - centre) / size).abs().sum(-1)
    size_error = (own[..., 2:4] / size - 1).abs().mean(-1)
    along = own[..., 8:10] - own[..., 4:6]
    turn_error = (along / along.norm(dim=-1, keepdim=True).maximum(size / 4) - direction).abs().sum(-1)

    with torch.no_grad():
        distance = (anchors - centre).norm(dim=-1) / (size[..., 0] / 2).clamp(min=9)
        fit = -2 * shift_error - 4 * size_error - distance + 0.3 * functional.logsigmoid(logits[owner])
        chosen = torch.zeros_like(fit).scatter(1, fit.topk(_ANCHORS_PER_HAND).indices, 1)
        # Other anchors that box the hand well are neither right nor wrong, but `Palms` averages them in.
        close = (shift_error < 0.5) & (size_error < 0.4)
        boxing = chosen.maximum(close * logits[owner].sigmoid())
        positive = torch.zeros_like(logits).index_add(0, owner, chosen).clamp(max=1)
        counted = positive.maximum(torch.zeros_like(logits).index_add(0, owner, close.float()) == 0)

    wrongness = (logits.sigmoid() - positive).abs() ** _FOCUS
    scores = functional.binary_cross_entropy_with_logits(logits, positive, reduction="none") * wrongness * counted
    boxes = (shift_error + 2 * size_error + 0.5 * turn_error) * boxing
    return 2 * scores.sum() / chosen.sum() + boxes.sum() / boxing.sum()
