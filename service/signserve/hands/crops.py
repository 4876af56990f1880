"""Where to look for a hand whose landmarks are already roughly known."""

import math

import numpy as np

from signserve.hands.geometry import Square
from signserve.runtime import Array

# The palm and the first bone of each digit, which move least between looks.
_STEADY_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


def square_from_landmarks(points: Array) -> Square:
    """MediaPipe's own rule, for `points` in pixels."""
    flat = points[:, :2]
    along_x, along_y = ((flat[5] + flat[13]) / 2 + flat[9]) / 2 - flat[0]
    angle = math.atan2(along_x, -along_y)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    upright = flat[_STEADY_JOINTS] @ turn
    width, height = np.ptp(upright, axis=0)
    x, y = turn @ (upright.min(axis=0) + np.array([width / 2, height * 0.4]))
    return Square(x, y, 2 * max(width, height), angle)
