"""What every feature has."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Feature(BaseModel):
    # An option that was ignored would give a stored model another input than it was trained on.
    model_config = ConfigDict(frozen=True, extra="forbid")
    needs_pixels: ClassVar[bool]
    # A picture's feature is given the hands with the signing one first, and most read only that one.
    reads_both_hands: ClassVar[bool] = False

    @property
    def averaged_frames(self) -> int:
        """Over how many frames of a held sign a picture's feature is averaged."""
        return 1
