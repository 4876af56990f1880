"""Reads the palm network's output as the squares in which to look for landmarks."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from signserve.hands.geometry import Box, Square, overlap
from signserve.runtime import Array

PALM_INPUT = 192
# The network is all convolutions, so it can search a quarter of the area in about a third of the time.
LOW_RESOLUTION_INPUT = 96
_SAME_PALM_OVERLAP = 0.3
_HAND_PER_PALM = 2.6


class _Palm(NamedTuple):
    score: float
    box: Box
    # From the wrist to the middle knuckle.
    direction: tuple[float, float]


def _anchors(size: int, stride: int, per_cell: int) -> Array:
    centres = np.arange(stride / 2, size, stride, dtype=np.float32)
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(per_cell, axis=0)


# Two for each cell of the network's fine grid, and six for each cell of its coarse one.
_ANCHORS = {
    size: np.concatenate([_anchors(size, 8, 2), _anchors(size, 16, 6)]) for size in (PALM_INPUT, LOW_RESOLUTION_INPUT)
}


class Palms:
    """The palms in one output of the network.

    `seen` is the upright region that the network was shown, at `size` pixels. Palms under `min_score` are dropped.
    """

    def __init__(self, offsets: Array, logits: Array, seen: Square, size: int, min_score: float) -> None:
        found = np.flatnonzero(logits > math.log(min_score / (1 - min_score)))
        scale = seen.side / size
        left, top = seen.x - seen.side / 2, seen.y - seen.side / 2
        # There are a handful, and NumPy would spend longer on each call than Python does on them all.
        self._palms = []
        for logit, (anchor_x, anchor_y), row in zip(
            logits.ravel()[found].tolist(),
            _ANCHORS[size][found].tolist(),
            (offsets[found] * scale).tolist(),
            strict=True,
        ):
            # A centre and a size, then seven keypoints: the first is the wrist, the third the middle knuckle.
            x, y, width, height = left + anchor_x * scale + row[0], top + anchor_y * scale + row[1], row[2], row[3]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            self._palms.append(_Palm(1 / (1 + math.exp(-logit)), box, (row[8] - row[4], row[9] - row[5])))
        self._palms.sort(reverse=True)

    def hand_squares(self, above: float, up_to: float = 1) -> Iterator[Square]:
        """Yield a crop for each palm that scores in this range, best first, with overlapping palms merged."""
        palms = [palm for palm in self._palms if palm.score > above]
        while palms:
            best, *others = palms
            same, palms = [best], []
            for other in others:
                (same if overlap(best.box, other.box) > _SAME_PALM_OVERLAP else palms).append(other)
            if best.score <= up_to:
                yield _hand_square(same)


def _hand_square(same: list[_Palm]) -> Square:
    total = sum(palm.score for palm in same)
    weighted = [[value * palm.score / total for value in (*palm.box, *palm.direction)] for palm in same]
    x0, y0, x1, y1, along_x, along_y = map(sum, zip(*weighted, strict=True))
    angle = math.atan2(along_x, -along_y)
    towards_fingers = (y1 - y0) / 2
    return Square(
        (x0 + x1) / 2 + towards_fingers * math.sin(angle),
        (y0 + y1) / 2 - towards_fingers * math.cos(angle),
        max(x1 - x0, y1 - y0) * _HAND_PER_PALM,
        angle,
    )
