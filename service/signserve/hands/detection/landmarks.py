"""Reads the hand in a square of a picture, with MediaPipe's landmark network."""

import math

import numpy as np

from signserve.hands.detection.crops import square_from_landmarks
from signserve.hands.detection.relighting import relit
from signserve.hands.geometry import Square
from signserve.hands.hand import Hand
from signserve.media.frame import Pixels
from signserve.runtime import Input, ModuleSpec, Runner

_INPUT = 224

# The network's scores. A trace may be a hand in poor light. A crop that has slipped off a hand may still be present,
# but is seldom firm.
_TRACE, PRESENT, FIRM, CLEAR = 0.15, 0.5, 0.7, 0.95
# If a crop is this share of its side away from the one that its landmarks place, part of the hand may be outside it.
_MAX_MISFIT = 0.33
# MediaPipe divides the network's depth by this to bring it to x's scale.
_DEPTH_SCALE = 0.4


def landmark_spec(weights: bytes, may_round: bool) -> ModuleSpec:
    """Describe how to build the landmark network. With `may_round`, a runtime may run it in 8 bits."""
    return ModuleSpec(
        "signserve.networks.mediapipe.hand_landmarks:landmark_network",
        weights,
        (Input((_INPUT, _INPUT, 3), "uint8"),),
        int8_builder="signserve.networks.mediapipe.hand_landmarks:landmark_network_in_int8" if may_round else None,
    )


def read_hand(network: Runner, pixels: Pixels, square: Square) -> Hand:
    """Return the hand in a square. Its score says whether one is there at all.

    A hand that is doubtful, or that the square fits badly, is read again from the crop that its own landmarks place. A
    doubtful one is relit for that.
    """
    hand = _hand_in(network, pixels, square)
    if hand.score < _TRACE:
        return hand
    height, width, _ = pixels.shape
    fitted = square_from_landmarks(hand.points(width, height)) if hand.score >= PRESENT else square
    if hand.score >= CLEAR and math.dist(square[:3], fitted[:3]) <= _MAX_MISFIT * square.side:
        return hand
    again = _hand_in(network, pixels, fitted, relight=hand.score < CLEAR)
    return again if again.score >= min(hand.score, CLEAR) else hand


def _hand_in(network: Runner, pixels: Pixels, square: Square, relight: bool = False) -> Hand:
    crop = square.render(pixels, _INPUT)
    points, presence, right = network(relit(crop) if relight else crop)
    points = points.reshape(21, 3)
    height, width, _ = pixels.shape
    landmarks = np.empty((21, 3), np.float32)
    landmarks[:, :2] = square.project(points[:, :2], _INPUT) / (width, height)
    landmarks[:, 2] = points[:, 2] * (square.side / _INPUT / _DEPTH_SCALE / width)
    return Hand(landmarks, presence.item(), right.item() >= 0.5)
