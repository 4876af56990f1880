"""The base class of the features."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from signserve.runtime import Input


class Feature(BaseModel):
    """A feature's options, as a recipe or a manifest gives them, and the code that computes it.

    A subclass has a `name` field of one literal value, sets `needs_pixels`, and defines `input` and `extract`. An image
    feature's is `extract(picture, hands) -> Array`. A clip feature's is `extract(sequence) -> list[Array]`, with an
    array for each window, and it also has a `picture_side`.
    """

    # An option that was ignored would give a stored model another input than it was trained on.
    model_config = ConfigDict(frozen=True, extra="forbid")
    # False lets a model answer from a client's landmarks.
    needs_pixels: ClassVar[bool]
    # A picture's feature is given the hands with the signing one first, and most read only that one.
    reads_both_hands: ClassVar[bool] = False

    @property
    def averaged_frames(self) -> int:
        """The number of frames of a held sign over which a picture's feature is averaged."""
        return 1

    @property
    @abstractmethod
    def input(self) -> Input:
        """The shape and type of the arrays that `extract` returns."""
