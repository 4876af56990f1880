"""How far our landmarks lie from MediaPipe's, as a share of the hand's size.

python -m benchmarks.parity FOLDER...
"""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from signserve import Recognizer
from signserve.hands import Hand
from signserve.media.image import decode_still
from tests.support.processes import MEDIAPIPE_PYTHON, ROOT

# One picture's hands, each with `landmarks`, `is_right`, and the confidence in that as `side_score`.
type Reference = list[dict[str, Any]]


class Parity(NamedTuple):
    # Those that both find, and those that only MediaPipe does.
    hands: int
    missed: int
    median: float
    p95: float
    # On the same scale, though it is kept out of the two above.
    depth_p95: float
    same_handedness: float
    # MediaPipe's confidence in the side, for each hand that we give the other side.
    disputed_side_scores: list[float]


def mediapipe_hands(paths: Sequence[Path]) -> list[Reference]:
    """Return what MediaPipe, in its own environment, finds in each picture."""
    command = [MEDIAPIPE_PYTHON, "-m", "benchmarks.servers.mediapipe_detector"]
    listed = "\n".join(str(path.absolute()) for path in paths)
    return [
        json.loads(line) for line in subprocess.check_output(command, input=listed, text=True, cwd=ROOT).splitlines()
    ]


def compare(paths: Sequence[Path], references: Iterable[Reference], recognizer: Recognizer) -> Parity:
    """Match each of MediaPipe's hands with our nearest one in the same picture."""
    pipeline, distances, depths, disputed, missed = recognizer.pipeline, [], [], [], 0
    for path, reference in zip(paths, references, strict=True):
        frame = decode_still(path.read_bytes(), pipeline.settings.max_pixels)
        if not (found := pipeline.detector.detect(frame).hands):
            missed += len(reference)
            continue
        ours = np.array([hand.points(frame.width, frame.height) for hand in found])
        for each in reference:
            theirs = Hand(np.array(each["landmarks"]), 1, each["is_right"])
            offsets = (ours - theirs.points(frame.width, frame.height)) / theirs.size(frame)
            apart = np.linalg.norm(offsets[..., :2], axis=2).mean(axis=1)
            nearest = apart.argmin()
            distances.append(apart[nearest])
            depths.append(np.abs(offsets[nearest, :, 2]).mean())
            if found[nearest].is_right != theirs.is_right:
                disputed.append(each["side_score"])
    median, p95 = np.percentile(distances, [50, 95])
    same_handedness = 1 - len(disputed) / len(distances)
    return Parity(len(distances), missed, median, p95, np.percentile(depths, 95), same_handedness, disputed)


def main() -> None:
    paths = [path for folder in sys.argv[1:] for path in Path(folder).rglob("*.jpg")]
    print(json.dumps(compare(paths, mediapipe_hands(paths), Recognizer(shortcuts=False))._asdict()))


if __name__ == "__main__":
    main()
