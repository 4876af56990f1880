"""Turns logits into probabilities, chooses the hand to answer for, and decides whether the answer is sure."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from signserve.hands import Hand
from signserve.media.frame import Picture
from signserve.runtime import Array

# How steeply a hand's prominence falls from the top of the picture to the bottom.
_HEIGHT_PENALTY = 2.5
# Added to each hand's probability, so that position decides between two hands that both make no sign.
_PROBABILITY_FLOOR = 0.05
# One person's hands look this much alike in size, at least. A smaller hand is farther off, and its claim falls steeply.
_SAME_DISTANCE, _DISTANCE_PENALTY = 0.75, 8
# Landmarks this sure answer without the pixels, which seldom change such a label.
_SURE_FROM_LANDMARKS = 0.95


class Decision(NamedTuple):
    """The probability of each sign, and the threshold above which the best one is `ok`."""

    # In the order of the model's signs; what is missing from 1 is the probability of `none`.
    probabilities: Array
    threshold: float

    @classmethod
    def unsure(cls, probabilities: Array) -> Self:
        """Return a decision that is never sure, for when the evidence is too little."""
        return cls(probabilities, 1)

    @property
    def best(self) -> int:
        """The index of the likeliest sign."""
        return int(self.probabilities.argmax())

    @property
    def sure(self) -> bool:
        """Whether the likeliest sign passes the threshold."""
        return bool(confidence(self.probabilities) > self.threshold)


def fuse(logits: Sequence[Array], weights: Sequence[float]) -> Array:
    """Return the weighted mean of the members' logits, so that a sign wins only if no member rules it out."""
    if len(logits) == 1:
        return logits[0]
    fused = sum(each * weight for each, weight in zip(logits, weights, strict=True)) / sum(weights)
    return np.asarray(fused)


def calibrated(logits: Array, temperature: float) -> Array:
    """Return the softmax of logits at a temperature."""
    scaled = logits.astype(np.float64) / temperature
    exponents = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    probabilities: Array = exponents / exponents.sum(axis=-1, keepdims=True)
    return probabilities


def confidence(signs: Array) -> Array:
    """Return the best sign's probability, or 0 where `none`, which holds the remainder, is likelier."""
    best = signs.max(axis=-1)
    return np.where(best > 1 - signs.sum(axis=-1), best, 0.0)


def needs_no_pixels(signs: Array, threshold: float) -> Array:
    """Return whether the probabilities from landmarks alone, whose threshold this is, leave no doubt."""
    settled: Array = signs.max(axis=-1) > max(threshold, _SURE_FROM_LANDMARKS)
    return settled


def prominence(picture: Picture, hand: Hand) -> float:
    """Return a score that is higher for a hand that is raised and near the camera, as the signing hand is."""
    return hand.palm_length(picture) * float(np.exp(-_HEIGHT_PENALTY * hand.landmarks[:, 1].mean()))


def most_prominent_first(picture: Picture, hands: Sequence[Hand]) -> list[Hand]:
    """Sort hands by their prominence."""
    return sorted(hands, key=lambda hand: -prominence(picture, hand))


def signing_first(picture: Picture, hands: Sequence[Hand], signs: Sequence[Array]) -> list[int]:
    """Return the hands' indices, ordered by how surely each makes a sign, by its prominence and by its nearness."""
    if len(hands) < 2:
        return list(range(len(hands)))
    near = _SAME_DISTANCE * max(hand.palm_length(picture) for hand in hands)
    scores = [
        (each.max() + _PROBABILITY_FLOOR)
        * prominence(picture, hand)
        * (min(hand.palm_length(picture) / near, 1) ** _DISTANCE_PENALTY if near else 1)
        for hand, each in zip(hands, signs, strict=True)
    ]
    return sorted(range(len(hands)), key=lambda index: -scores[index])
