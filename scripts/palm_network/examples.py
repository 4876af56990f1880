"""Labels the palm network's training pictures with the detector's own landmarks, and cuts out their subjects."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from signserve.hands import Detector
from signserve.hands.detection.crops import square_from_landmarks
from signserve.hands.geometry import Square
from signserve.hands.hand import DIGITS, MAX_HANDS
from signserve.media.frame import Frame, Pixels

_SURE = 0.9


class Source(NamedTuple):
    """Some files of one data set."""

    pattern: str
    count: int
    # How often its pictures are drawn, against the other sources'.
    weight: float
    # "plain" or "blue", if the subject can be cut out of it.
    backdrop: str | None = None


# None of these people is in asl, asl-webcam or asl-kaggle, on which missed hands are reported.
SOURCES = (
    Source("sibi/erfit-*/*/*", 640, 5, "plain"),
    Source("sibi/fawwazmw/*/*", 144, 1.5),
    Source("asl-digits/ankara-[123]/*/*", 400, 2, "plain"),
    Source("arsl/arasl2018/*/*", 600, 2),
    Source("arsl/arsl21l/*/*", 31, 0.7),
    Source("tunisian-words/*/*/*", 700, 3),
    Source("fsl-words/signer-*/*/*", 350, 3, "blue"),
    Source("isl-emergency/signer-0*/*/*", 120, 0.7),
)


class Example(NamedTuple):
    """A picture, and the landmark network's crop for each of its hands."""

    pixels: Pixels
    squares: list[Square]
    # 255 on the subject, where it can be cut out.
    mask: Pixels | None


def examples_of(source: Source, data: Path, detector: Detector) -> Iterator[Example]:
    """Yield a sample of a source's pictures, leaving out those with a doubtful hand or none."""
    chance, paths = random.Random(0), sorted(data.glob(source.pattern))
    for path in chance.sample(paths, min(source.count, len(paths))):
        frame = Frame.of(_picture(path, chance))
        hands = detector.detect(frame, MAX_HANDS).hands
        if hands and min(hand.score for hand in hands) >= _SURE:
            points = [hand.points(frame.width, frame.height) for hand in hands]
            mask = subject_mask(frame.pixels, points[0], source.backdrop) if source.backdrop else None
            yield Example(frame.pixels, [square_from_landmarks(each) for each in points], mask)


def _picture(path: Path, chance: random.Random) -> Pixels:
    """Return a still, or a frame from near the middle of a clip."""
    if path.suffix != ".mp4":
        return cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    return frames[int(chance.uniform(0.25, 0.6) * len(frames))].to_ndarray(format="rgb24")


def subject_mask(pixels: Pixels, points: np.ndarray, backdrop: str = "plain") -> Pixels:
    """Return 255 on the person before a blue screen, or on the hand with these landmarks before a plain wall."""
    if backdrop == "blue":
        return np.where(pixels[..., 2] > pixels[..., :2].max(axis=-1) + 25.0, 0, 255).astype(np.uint8)
    side = square_from_landmarks(points).side
    # The forearm continues the line from the middle knuckle to the wrist.
    bones = [points[list(digit), :2] for digit in DIGITS] + [
        np.stack([points[0], 4 * points[0] - 3 * points[9]])[:, :2]
    ]
    bones = [bone.round().astype(np.int32) for bone in bones]
    labels = np.full(pixels.shape[:2], cv2.GC_BGD, np.uint8)
    for label, width, lines in (
        (cv2.GC_PR_BGD, 0.4, bones),
        (cv2.GC_PR_FGD, 0.08, bones),
        (cv2.GC_FGD, 0.02, bones[:-1]),
    ):
        cv2.polylines(labels, lines, False, label, max(1, round(width * side)))
    labels[0, 0] = cv2.GC_BGD
    cv2.grabCut(pixels, labels, None, None, None, 1, cv2.GC_INIT_WITH_MASK)
    return np.where(np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)), 255, 0).astype(np.uint8)
