"""Frames and hands to a network's input.

A feature's name carries a version. Stored models depend on exactly what it computes, so a change
to one is a new name.
"""

from typing import Annotated

from pydantic import Field

from signserve.features.clip_pixels import ClipPixels
from signserve.features.crop import HandCrop
from signserve.features.landmark_sequence import LandmarkSequence
from signserve.features.landmarks import HandLandmarks

# One hand in one picture gives one input; a take gives one for each window.
ImageFeature = HandCrop | HandLandmarks
ClipFeature = ClipPixels | LandmarkSequence
FeatureSpec = Annotated[ImageFeature | ClipFeature, Field(discriminator="name")]

__all__ = ["ClipFeature", "ClipPixels", "FeatureSpec", "HandCrop", "HandLandmarks", "ImageFeature", "LandmarkSequence"]
