"""Hints, which tell the person in the picture what to change to be read better."""

from signserve.hands import Hand
from signserve.hands.geometry import Box
from signserve.media.frame import Frame, Picture
from signserve.recognition.result import Hint

_SMALLEST_HAND_PIXELS = 40
_SMALLEST_HAND_SHARE = 0.06
# Levels out of 255. A picture is washed out if all but the darkest 2% of it is above the second.
_DARKEST_HIGHLIGHT, _BRIGHTEST_SHADOW = 50, 200


def hints_for(picture: Picture, hand: Hand | None) -> list[Hint]:
    """Return the hints for a picture, and for the hand that was read if there is one."""
    hints: list[Hint] = []
    if hand:
        # A wrist out of view hides nothing of the sign.
        xs, ys, _ = hand.landmarks[1:].T.tolist()
        hints += framing_hints(picture, hand.box, (min(xs), min(ys), max(xs), max(ys)))
    if isinstance(picture, Frame):
        shadow, highlight = picture.levels(0.02, 0.98)
        if highlight < _DARKEST_HIGHLIGHT:
            hints.append("too_dark")
        if shadow > _BRIGHTEST_SHADOW and not hand:
            hints.append("too_bright")
    return hints


def framing_hints(picture: Picture, box: Box, fingers: Box | None = None) -> list[Hint]:
    """Return the hints for a hand's size and place. Both boxes are in fractions of the picture."""
    hints: list[Hint] = []
    size = max((box[2] - box[0]) * picture.width, (box[3] - box[1]) * picture.height)
    if size < max(_SMALLEST_HAND_PIXELS, _SMALLEST_HAND_SHARE * max(picture.width, picture.height)):
        hints.append("hand_too_small")
    if not all(0 <= edge <= 1 for edge in fingers or box):
        hints.append("hand_cut_off")
    return hints
