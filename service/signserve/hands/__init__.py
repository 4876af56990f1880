"""Finds hands in pictures, and tracks them through video."""

from signserve.hands.detection.detector import Detector
from signserve.hands.hand import Hand
from signserve.hands.tracking.tracker import HandTracker

__all__ = ["Detector", "Hand", "HandTracker"]
