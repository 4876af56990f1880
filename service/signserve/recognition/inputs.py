"""A set of branches' inputs, the same in serving and in training."""

from collections.abc import Sequence
from typing import cast

from signserve.features import ClipFeature, ImageFeature
from signserve.hands import Hand
from signserve.hands.take import Take
from signserve.media.frame import Picture
from signserve.runtime import Array
from signserve.store.manifest import Branch


def hand_inputs(branches: Sequence[Branch], picture: Picture, hand: Hand) -> list[Array]:
    return [cast(ImageFeature, branch.feature).extract(picture, hand) for branch in branches]


def take_inputs(branches: Sequence[Branch], take: Take) -> list[list[Array]]:
    """For each window, an input for each branch. A branch with fewer windows repeats its own."""
    windows = [cast(ClipFeature, branch.feature).extract(take) for branch in branches]
    return [[each[number % len(each)] for each in windows] for number in range(max(map(len, windows)))]
