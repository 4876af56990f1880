"""Features, which turn pictures and hands into a network's input.

A feature's name carries a version. Stored models depend on exactly what it computes, so a change to one needs a new
name. To add a feature, subclass `Feature` and add the class to one of the two unions below.
"""

from typing import Annotated

from pydantic import Field

from signserve.features.clip_pixels import ClipPixels
from signserve.features.crop import HandCrop, HandsCrop
from signserve.features.hand_measures import HandMeasures
from signserve.features.landmark_sequence import LandmarkSequence
from signserve.features.landmarks import HandLandmarks, PairLandmarks
from signserve.features.silhouette import Silhouette

# Their `extract` takes a picture and its hands, and returns one input.
ImageFeature = HandCrop | HandsCrop | HandLandmarks | PairLandmarks | HandMeasures | Silhouette
# Their `extract` takes a sequence of tracked frames, and returns an input for each window of it.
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
