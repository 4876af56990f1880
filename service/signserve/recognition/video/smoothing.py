"""Classifies a video's frames with an image model, averaging those of one held sign if its features ask for that."""

from collections import deque

import numpy as np

from signserve.features.landmarks import hand_shape
from signserve.hands import Hand
from signserve.media.frame import Picture
from signserve.recognition.inputs import Observation
from signserve.recognition.model import Classification, Model

# In the hand's radii. A tracker's jitter stays below this, and one finger bent or raised does not.
_ANOTHER_SIGN = 0.6


class SmoothedClassifier:
    """Classifies one video's frames, given in order."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._held: deque[Observation] = deque(maxlen=model.manifest.averaged_frames)

    def classify(self, picture: Picture, hands: list[Hand]) -> Classification:
        """Classify the next frame, together with the recent ones in which the hand had this shape."""
        classification = self._model.classify(picture, hands)
        if self._held.maxlen == 1:
            return classification
        if not hands:
            self._held.clear()
            return classification
        observation = Observation(picture, classification.hands)
        if self._held and np.linalg.norm(_shape(observation) - _shape(self._held[0]), axis=1).max() > _ANOTHER_SIGN:
            self._held.clear()
        self._held.append(observation)
        return classification._replace(decision=self._model.decide(self._held))


def _shape(observation: Observation) -> np.ndarray:
    return hand_shape(observation.picture, observation.hands[0])
