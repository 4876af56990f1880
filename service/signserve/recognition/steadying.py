"""Reads a video's frames with an image model, averaging those of one held sign if its features ask for that."""

from collections import deque

import numpy as np

from signserve.features.landmarks import hand_shape
from signserve.hands import Hand
from signserve.media.frame import Picture
from signserve.recognition.inputs import Sight
from signserve.recognition.model import Model, Reading

# In the hand's radii. A tracker's jitter stays below this, and one finger bent or raised does not.
_ANOTHER_SIGN = 0.6


class FrameReader:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._held: deque[Sight] = deque(maxlen=model.manifest.averaged_frames)

    def read(self, picture: Picture, hands: list[Hand]) -> Reading:
        reading = self._model.read(picture, hands)
        if self._held.maxlen == 1:
            return reading
        if not hands:
            self._held.clear()
            return reading
        sight = Sight(picture, reading.hands)
        if self._held and np.linalg.norm(_shape(sight) - _shape(self._held[0]), axis=1).max() > _ANOTHER_SIGN:
            self._held.clear()
        self._held.append(sight)
        return reading._replace(verdict=self._model.judge(self._held))


def _shape(sight: Sight) -> np.ndarray:
    return hand_shape(sight.picture, sight.hands[0])
