"""Hints, which tell the person in the picture what to change to be read better."""

from signserve.hands import Hand
from signserve.media.frame import Frame, Picture
from signserve.recognition.result import Hint

_SMALLEST_HAND_PIXELS = 40
_SMALLEST_HAND_SHARE = 0.06
_DARKEST_HIGHLIGHT = 50


def hints_for(picture: Picture, hand: Hand | None) -> list[Hint]:
    """Return the hints for a picture, and for the hand that was read if there is one."""
    hints: list[Hint] = []
    if hand:
        if hand.size(picture) < max(_SMALLEST_HAND_PIXELS, _SMALLEST_HAND_SHARE * max(picture.width, picture.height)):
            hints.append("hand_too_small")
        # A wrist out of view hides nothing of the sign.
        fingers = hand.landmarks[1:, :2].ravel().tolist()
        if min(fingers) < 0 or max(fingers) > 1:
            hints.append("hand_cut_off")
    if isinstance(picture, Frame) and picture.highlight() < _DARKEST_HIGHLIGHT:
        hints.append("too_dark")
    return hints
