"""Drawn hands, and the landmarks that mediapipe 0.10.21 finds in them.

After a change to the drawings, `python -m tests.hands.detection.recorded` records the landmarks again.
"""

import json
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.parity import mediapipe_hands
from tests.support.drawing import draw_hand

RECORDING = Path(__file__).with_name("mediapipe-landmarks.jsonl")
# Those that the detector is sure of at once. At the others it looks again, where MediaPipe does not.
POSES = ("L", "V", "open")
VIEWS = {
    "upright": draw_hand,
    "left": lambda pose: draw_hand(pose, wrist=(0.35, 0.85), tilt=20).transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "portrait": lambda pose: draw_hand(pose, (480, 640), palm=0.2, tilt=-25, skin=(150, 100, 70), wall=(200, 205, 215)),
    "two": lambda pose: draw_hand(
        pose, wrist=(0.25, 0.7), palm=0.22, wall=draw_hand("open", wrist=(0.72, 0.7), palm=0.24)
    ),
}


def draw_pictures(folder):
    """The paths of the pictures, in the recording's order."""
    paths = []
    for view, draw in VIEWS.items():
        for pose in POSES:
            paths.append(folder / f"{view}-{pose}.png")
            draw(pose).save(paths[-1])
    return paths


def recorded_hands():
    return [json.loads(line) for line in RECORDING.read_text().splitlines()]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = mediapipe_hands(draw_pictures(Path(scratch)))
    RECORDING.write_text("".join(f"{json.dumps(hands, separators=(',', ':'))}\n" for hands in found))
