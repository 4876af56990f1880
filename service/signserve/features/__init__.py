"""Frames and hands to a network's input.

A feature's name carries a version. Stored models depend on exactly what it computes, so a change
to one is a new name.
"""

from typing import Annotated

from pydantic import Field

from signserve.features.crop import HandCrop
from signserve.features.landmarks import HandLandmarks

FeatureSpec = Annotated[HandCrop | HandLandmarks, Field(discriminator="name")]

__all__ = ["FeatureSpec", "HandCrop", "HandLandmarks"]
