"""Reads the palm network's output as the squares in which to look for landmarks."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from signserve.hands.geometry import Box, Square, overlap
from signserve.runtime import Array

HAND_PER_PALM = 2.6
_SAME_PALM_OVERLAP = 0.3


class Palm(NamedTuple):
    """The palm network's score for a place, and the crop that would hold a hand there."""

    score: float
    square: Square


class _Proposal(NamedTuple):
    score: float
    box: Box
    # From the wrist to the middle knuckle.
    direction: tuple[float, float]


@cache
def anchors(width: int, height: int) -> Array:
    """Return the anchors' centres: two for each cell of the network's fine grid, then six for each coarse cell."""
    grids = []
    for stride, per_cell in ((8, 2), (16, 6)):
        centres = np.meshgrid(*(np.arange(stride / 2, side, stride, dtype=np.float32) for side in (width, height)))
        grids.append(np.stack(centres, axis=-1).reshape(-1, 2).repeat(per_cell, axis=0))
    return np.concatenate(grids)


def decode_palms(offsets: Array, logits: Array, centres: Array, min_score: float) -> Iterator[Palm]:
    """Yield the palms in one output of the network, in its own pixels: best first, with overlapping ones merged."""
    found = np.flatnonzero(logits > math.log(min_score / (1 - min_score)))
    # There are a handful, and NumPy would spend longer on each call than Python does on them all.
    proposals = []
    rows = zip(logits.ravel()[found].tolist(), centres[found].tolist(), offsets[found].tolist(), strict=True)
    for logit, (anchor_x, anchor_y), row in rows:
        # A centre and a size, then seven keypoints: the first is the wrist, the third the middle knuckle.
        x, y, width, height = anchor_x + row[0], anchor_y + row[1], row[2], row[3]
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        proposals.append(_Proposal(1 / (1 + math.exp(-logit)), box, (row[8] - row[4], row[9] - row[5])))
    proposals.sort(reverse=True)
    while proposals:
        best, *others = proposals
        same, proposals = [best], []
        for other in others:
            (same if overlap(best.box, other.box) > _SAME_PALM_OVERLAP else proposals).append(other)
        yield Palm(best.score, _hand_square(same))


def _hand_square(same: list[_Proposal]) -> Square:
    total = sum(each.score for each in same)
    weighted = [[value * each.score / total for value in (*each.box, *each.direction)] for each in same]
    x0, y0, x1, y1, along_x, along_y = map(sum, zip(*weighted, strict=True))
    angle = math.atan2(along_x, -along_y)
    return Square((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0) * HAND_PER_PALM, angle).raised((y1 - y0) / 2)
