"""Frames to hands: detection and tracking."""

from signserve.hands.builtin import BuiltinDetector
from signserve.hands.hand import Detector, Hand
from signserve.hands.reference import MediaPipeDetector
from signserve.runtime import Runtime
from signserve.settings import Settings

__all__ = ["Detector", "Hand", "open_detector"]


def open_detector(settings: Settings, runtime: Runtime) -> Detector:
    if settings.detector == "mediapipe":
        return MediaPipeDetector(lite=settings.shortcuts)
    return BuiltinDetector(runtime, settings.cache_dir, glance_first=settings.shortcuts)
