"""MediaPipe's own runtime behind the detector interface, for `--detector mediapipe`."""

import threading
from functools import partial
from importlib import metadata
from typing import Any

import numpy as np

from signserve.errors import SetupError
from signserve.hands.hand import MAX_HANDS, Follower, Hand
from signserve.hands.weights import MEDIAPIPE_VERSION
from signserve.media.frame import Frame


class MediaPipeDetector:
    def __init__(self, lite: bool = False) -> None:
        # Checked before the import, because later releases post usage data with no off switch.
        installed = [package.version for package in metadata.distributions(name="mediapipe")]
        if installed[:1] != [MEDIAPIPE_VERSION]:
            raise SetupError(
                f"--detector mediapipe needs mediapipe {MEDIAPIPE_VERSION}, and found "
                f"{installed[0] if installed else 'none'}. Install signserve with its `mediapipe` extra."
            )
        from mediapipe.python.solutions.hands import Hands

        self._open_graph = partial(Hands, max_num_hands=MAX_HANDS, model_complexity=0 if lite else 1)
        self._local = threading.local()

    def detect(self, frame: Frame) -> list[Hand]:
        # A graph takes one picture at a time.
        if not hasattr(self._local, "graph"):
            self._local.graph = self._open_graph(static_image_mode=True)
        return _hands_in(self._local.graph, frame)

    def follower(self) -> Follower:
        graph = self._open_graph(static_image_mode=False)
        # While it tracks, MediaPipe may report more hands than it was asked for.
        return lambda frame, _time_s: _hands_in(graph, frame)[:MAX_HANDS]


def _hands_in(graph: Any, frame: Frame) -> list[Hand]:
    found = graph.process(np.ascontiguousarray(frame.pixels))
    return [
        Hand(
            np.array([(point.x, point.y, point.z) for point in points.landmark], np.float32),
            # MediaPipe does not report presence; its confidence in the side is the nearest thing.
            side.classification[0].score,
            # Its labels assume a mirrored picture.
            is_right=side.classification[0].label == "Left",
        )
        for points, side in zip(found.multi_hand_landmarks or (), found.multi_handedness or (), strict=True)
    ]
