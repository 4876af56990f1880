"""Reads the palm network's output as the squares in which to look for landmarks."""

import math
from collections.abc import Iterator

import numpy as np

from signserve.hands.geometry import Square, overlap
from signserve.runtime import Array

PALM_INPUT = 192
_SAME_PALM_OVERLAP = 0.3
_HAND_PER_PALM = 2.6


def _anchors(cells: int, per_cell: int) -> Array:
    centres = (np.arange(cells, dtype=np.float32) + 0.5) * PALM_INPUT / cells
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(per_cell, axis=0)


_ANCHORS = np.concatenate([_anchors(24, 2), _anchors(12, 6)])


def hand_squares(offsets: Array, logits: Array, seen: Square, threshold: float) -> Iterator[Square]:
    """Best first, in the picture's pixels. `seen` is the upright region that the network was shown."""
    logits = logits.ravel()
    found = np.flatnonzero(logits > math.log(threshold / (1 - threshold)))
    if not len(found):
        return
    found = found[np.argsort(-logits[found])]
    scores = 1 / (1 + np.exp(-logits[found]))

    # Each row is a centre, a size and seven keypoints; all but the size are relative to the anchor.
    rows = offsets[found].reshape(-1, 9, 2)
    centres, sizes, wrists, knuckles = rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 4]
    palms = np.stack([centres - sizes / 2, centres + sizes / 2, wrists, knuckles], axis=1)
    palms += _ANCHORS[found, None]

    while len(palms):
        boxes = palms[:, :2].reshape(-1, 4)
        same = overlap(boxes[0], boxes) > _SAME_PALM_OVERLAP
        same[0] = True
        merged = (palms[same] * scores[same, None, None]).sum(axis=0) / scores[same].sum()
        yield _hand_square(seen.project(merged, PALM_INPUT))
        palms, scores = palms[~same], scores[~same]


def _hand_square(palm: Array) -> Square:
    (x0, y0), (x1, y1), (wrist_x, wrist_y), (knuckle_x, knuckle_y) = palm.tolist()
    angle = math.atan2(knuckle_x - wrist_x, wrist_y - knuckle_y)
    towards_fingers = (y1 - y0) / 2
    return Square(
        (x0 + x1) / 2 + towards_fingers * math.sin(angle),
        (y0 + y1) / 2 - towards_fingers * math.cos(angle),
        max(x1 - x0, y1 - y0) * _HAND_PER_PALM,
        angle,
    )
