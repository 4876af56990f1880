"""What every feature has."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Feature(BaseModel):
    # An option that was ignored would give a stored model another input than it was trained on.
    model_config = ConfigDict(frozen=True, extra="forbid")
    needs_pixels: ClassVar[bool]
