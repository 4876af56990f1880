"""Where to look for a hand whose landmarks are already roughly known."""

import cmath

from signserve.hands.geometry import Square
from signserve.runtime import Array

# The palm and the first bone of each digit, which move least between looks.
_STEADY_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


def square_from_landmarks(points: Array) -> Square:
    """MediaPipe's own rule, for `points` in pixels."""
    # As x + yi, so that turning is multiplying. For so few, NumPy is three times slower.
    joints = [complex(x, y) for x, y, _ in points.tolist()]
    along = ((joints[5] + joints[13]) / 2 + joints[9]) / 2 - joints[0]
    angle = cmath.phase(along * 1j)
    turn = cmath.rect(1, angle)
    upright = [joints[index] / turn for index in _STEADY_JOINTS]
    xs, ys = [joint.real for joint in upright], [joint.imag for joint in upright]
    width, height = max(xs) - min(xs), max(ys) - min(ys)
    centre = complex(min(xs) + width / 2, min(ys) + height * 0.4) * turn
    return Square(centre.real, centre.imag, 2 * max(width, height), angle)
