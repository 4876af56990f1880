"""Places the landmark network's crop round a hand whose landmarks are roughly known."""

import cmath

from signserve.hands.geometry import Square
from signserve.runtime import Array

# The palm and the first bone of each digit, which move least from frame to frame.
_STEADY_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
# The crop's centre lies this share of the way down those joints' box, which leaves room for the fingers.
_CENTRE_HEIGHT = 0.4
_ENLARGEMENT = 2


def square_from_landmarks(points: Array) -> Square:
    """Return the crop for a hand with these landmarks, given in pixels. The rule is MediaPipe's."""
    # As x + yi, so that turning is multiplying. For so few, NumPy is three times slower.
    joints = [complex(x, y) for x, y in points[:, :2].tolist()]
    along = ((joints[5] + joints[13]) / 2 + joints[9]) / 2 - joints[0]
    angle = cmath.phase(along * 1j)
    turn = cmath.rect(1, angle)
    upright = [joints[index] / turn for index in _STEADY_JOINTS]
    xs, ys = [joint.real for joint in upright], [joint.imag for joint in upright]
    width, height = max(xs) - min(xs), max(ys) - min(ys)
    centre = complex(min(xs) + width / 2, min(ys) + height * _CENTRE_HEIGHT) * turn
    return Square(centre.real, centre.imag, _ENLARGEMENT * max(width, height), angle)
