"""Frames to hands: detection and tracking."""

from signserve.hands.detector import Detector
from signserve.hands.hand import Hand

__all__ = ["Detector", "Hand"]
