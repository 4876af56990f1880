"""Frames and hands to a network's input.

A feature's name carries a version. Stored models depend on exactly what it computes, so a change
to one is a new name.
"""

from typing import Annotated

from pydantic import Field

from signserve.features.clip_pixels import ClipPixels
from signserve.features.crop import HandCrop, HandsCrop
from signserve.features.hand_measures import HandMeasures
from signserve.features.landmark_sequence import LandmarkSequence
from signserve.features.landmarks import HandLandmarks, PairLandmarks
from signserve.features.silhouette import Silhouette

# A picture gives one input; a take gives one for each window.
ImageFeature = HandCrop | HandsCrop | HandLandmarks | PairLandmarks | HandMeasures | Silhouette
ClipFeature = ClipPixels | LandmarkSequence
FeatureSpec = Annotated[ImageFeature | ClipFeature, Field(discriminator="name")]

__all__ = [
    "ClipFeature",
    "ClipPixels",
    "FeatureSpec",
    "HandCrop",
    "HandLandmarks",
    "HandMeasures",
    "HandsCrop",
    "ImageFeature",
    "LandmarkSequence",
    "PairLandmarks",
    "Silhouette",
]
