"""How far our landmarks lie from MediaPipe's, as a share of the hand's size.

Usage: .venv-mediapipe/bin/python -m benchmarks.parity FOLDER...
"""

import json
import sys
from pathlib import Path

import numpy as np

from signserve.hands import open_detector
from signserve.media.image import decode_still
from signserve.runtime import open_runtime
from signserve.settings import Settings


def main() -> None:
    settings = Settings()
    runtime = open_runtime(settings.device, settings.cache_dir)
    ours, theirs = (open_detector(Settings(detector=name), runtime) for name in ("builtin", "mediapipe"))
    distances, same_side, missed = [], [], 0
    for path in (path for folder in sys.argv[1:] for path in Path(folder).rglob("*.jpg")):
        frame = decode_still(path.read_bytes(), settings.max_pixels)
        found = ours.detect(frame)
        for reference in theirs.detect(frame):
            if not found:
                missed += 1
                continue
            offsets = [(hand.landmarks - reference.landmarks)[:, :2] * (frame.width, frame.height) for hand in found]
            pixels = np.linalg.norm(offsets, axis=2).mean(axis=1)
            distances.append(pixels.min() / reference.size(frame))
            same_side.append(found[pixels.argmin()].is_right == reference.is_right)
    median, p95 = np.percentile(distances, [50, 95])
    report = {"hands": len(distances), "missed": missed, "median": median, "p95": p95}
    print(json.dumps(report | {"same_handedness": np.mean(same_side)}))


if __name__ == "__main__":
    main()
