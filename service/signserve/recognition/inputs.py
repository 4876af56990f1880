"""Computes the networks' inputs from the features of a model's branches, for serving and training alike."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from signserve.features import ClipFeature, ImageFeature
from signserve.hands import Hand
from signserve.hands.tracking.sequence import HandSequence
from signserve.media.frame import Picture
from signserve.runtime import Array
from signserve.store.manifest import Branch


class Observation(NamedTuple):
    """A picture and the hands in it."""

    picture: Picture
    # At least one, the signing hand first.
    hands: Sequence[Hand]


def still_inputs(branches: Sequence[Branch], observations: Sequence[Observation]) -> list[Array]:
    """Return an input for each branch. Several observations are frames of one held sign, and are averaged."""
    features = [
        [cast(ImageFeature, branch.feature).extract(*observation) for observation in observations]
        for branch in branches
    ]
    return [mean_of(each) for each in features]


def mean_of(arrays: Sequence[Array]) -> Array:
    """Return the mean of some arrays, or the array itself if there is only one."""
    return arrays[0] if len(arrays) == 1 else np.mean(arrays, axis=0)


def sequence_inputs(branches: Sequence[Branch], sequence: HandSequence) -> list[list[Array]]:
    """Return, for each window, an input for each branch. A branch with fewer windows repeats its own."""
    windows = [cast(ClipFeature, branch.feature).extract(sequence) for branch in branches]
    return [[each[number % len(each)] for each in windows] for number in range(max(map(len, windows)))]
