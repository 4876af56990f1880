"""From the voters' logits to probabilities, the hand to read, and whether the answer is sure."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from signserve.hands import Hand
from signserve.media.frame import Picture
from signserve.runtime import Array


class Verdict(NamedTuple):
    # In the order of the model's signs; what is missing from 1 is the probability of `none`.
    probabilities: Array
    threshold: float

    @classmethod
    def unsure(cls, probabilities: Array) -> Self:
        """For too little evidence, whatever the probabilities say."""
        return cls(probabilities, 1)

    @property
    def best(self) -> int:
        return int(self.probabilities.argmax())

    @property
    def sure(self) -> bool:
        return bool(confidence(self.probabilities) > self.threshold)


def fuse(logits: Sequence[Array], weights: Sequence[float]) -> Array:
    """A weighted mean of logits, so that a sign wins only if no voter rules it out."""
    if len(logits) == 1:
        return logits[0]
    fused = sum(each * weight for each, weight in zip(logits, weights, strict=True)) / sum(weights)
    return np.asarray(fused)


def calibrated(logits: Array, temperature: float) -> Array:
    scaled = logits.astype(np.float64) / temperature
    exponents = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    probabilities: Array = exponents / exponents.sum(axis=-1, keepdims=True)
    return probabilities


def confidence(signs: Array) -> Array:
    """The best sign's probability, or 0 where `none`, which holds the remainder, is likelier."""
    best = signs.max(axis=-1)
    return np.where(best > 1 - signs.sum(axis=-1), best, 0.0)


def prominence(picture: Picture, hand: Hand) -> float:
    """Signers raise the signing hand and hold it towards the camera; the other rests lower."""
    return hand.palm_length(picture) * float(np.exp(-2.5 * hand.landmarks[:, 1].mean()))


def most_prominent_first(picture: Picture, hands: Sequence[Hand]) -> list[Hand]:
    return sorted(hands, key=lambda hand: -prominence(picture, hand))


def signing_first(picture: Picture, hands: Sequence[Hand], signs: Sequence[Array]) -> list[int]:
    """The hands' indices, by how surely each makes a sign and how it is held."""
    if len(hands) < 2:
        return list(range(len(hands)))
    # The floor lets position decide between two hands that both make no sign.
    scores = [(each.max() + 0.05) * prominence(picture, hand) for hand, each in zip(hands, signs, strict=True)]
    return sorted(range(len(hands)), key=lambda index: -scores[index])
