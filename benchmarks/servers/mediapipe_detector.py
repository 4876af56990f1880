"""MediaPipe's own runtime, which is the reference for speed and parity. It runs only in .venv-mediapipe.

As a program, it reads the paths of pictures from its input and prints each one's hands as a line of JSON.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np

from signserve.hands.detection.weights import MEDIAPIPE_VERSION
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Frame
from signserve.media.image import decode_still
from signserve.settings import Settings


class MediaPipeDetector:
    """Finds hands in one picture at a time. With `video`, it follows them from each picture to the next."""

    def __init__(self, lite: bool = False, video: bool = False) -> None:
        # Checked before the import, because later releases post usage data with no off switch.
        if version("mediapipe") != MEDIAPIPE_VERSION:
            raise RuntimeError(f"Only mediapipe {MEDIAPIPE_VERSION} may be run, and this is {version('mediapipe')}.")
        from mediapipe.python.solutions.hands import Hands

        self._graph = Hands(static_image_mode=not video, max_num_hands=MAX_HANDS, model_complexity=0 if lite else 1)

    def detect(self, frame: Frame) -> list[Hand]:
        found = self._graph.process(np.ascontiguousarray(frame.pixels))
        hands = [
            Hand(
                np.array([(point.x, point.y, point.z) for point in points.landmark], np.float32),
                # MediaPipe does not report presence; its confidence in the side is the nearest thing.
                side.classification[0].score,
                # Its labels assume a mirrored picture.
                is_right=side.classification[0].label == "Left",
            )
            for points, side in zip(found.multi_hand_landmarks or (), found.multi_handedness or (), strict=True)
        ]
        # While it tracks, MediaPipe may report more hands than it was asked for.
        return hands[:MAX_HANDS]


def main() -> None:
    detector, max_pixels = MediaPipeDetector(), Settings().max_pixels
    for path in sys.stdin.read().splitlines():
        hands = detector.detect(decode_still(Path(path).read_bytes(), max_pixels))
        described = [
            {
                "is_right": hand.is_right,
                "side_score": round(hand.score, 2),
                "landmarks": hand.landmarks.astype(float).round(4).tolist(),
            }
            for hand in hands
        ]
        print(json.dumps(described))


if __name__ == "__main__":
    main()
