"""A set of branches' inputs, the same in serving and in training."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from signserve.features import ClipFeature, ImageFeature
from signserve.hands import Hand
from signserve.hands.take import Take
from signserve.media.frame import Picture
from signserve.runtime import Array
from signserve.store.manifest import Branch


class Sight(NamedTuple):
    picture: Picture
    # At least one, the signing hand first.
    hands: Sequence[Hand]


def still_inputs(branches: Sequence[Branch], sights: Sequence[Sight]) -> list[Array]:
    """Several sights are frames of one held sign, and their features are averaged."""
    features = [[cast(ImageFeature, branch.feature).extract(*sight) for sight in sights] for branch in branches]
    return [mean_of(each) for each in features]


def mean_of(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.mean(arrays, axis=0)


def take_inputs(branches: Sequence[Branch], take: Take) -> list[list[Array]]:
    """For each window, an input for each branch. A branch with fewer windows repeats its own."""
    windows = [cast(ClipFeature, branch.feature).extract(take) for branch in branches]
    return [[each[number % len(each)] for each in windows] for number in range(max(map(len, windows)))]
