"""Top-1 of the ASL alphabet on the same photos as they are, and under each condition that makes a hand hard to find.

    python -m benchmarks.conditions DATA [FOLDER...]

Each FOLDER is a data set or a group in DATA. A missed hand counts as wrong.
"""

import argparse
import io
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import av
import cv2
import numpy as np

from scripts.palm_network.examples import subject_mask
from signserve import Recognizer
from signserve.evaluation.scores import markdown_table, percent
from signserve.media.frame import Frame, Pixels

FOLDERS = ["frames", "asl-webcam/darshan1223", "asl-webcam/hawkcodesz", "asl-webcam/vyshu150", "asl-kaggle"]
PHOTOS_PER_FOLDER = 72
STATIC_LETTERS = set("ABCDEFGHIKLMNOPQRSTUVWXY")


class Photo(NamedTuple):
    pixels: Pixels
    # The hand's landmarks, in pixels.
    points: np.ndarray
    # 255 on the hand and the forearm.
    mask: Pixels

    @classmethod
    def of(cls, path: Path, recognizer: Recognizer) -> "Photo | None":
        pixels = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        hands = recognizer.predict(pixels, landmarks=True).hands
        if not hands:
            return None
        fractions, size = np.array(hands[0].landmarks)[:, :2], pixels.shape[1::-1]
        # Cutting out a whole photo would take a second.
        small = Frame.of(pixels).shrunk(240).pixels
        return cls(pixels, fractions * size, cv2.resize(subject_mask(small, fractions * small.shape[1::-1]), size))

    @property
    def size(self) -> float:
        return np.ptp(self.points, axis=0).max()

    @property
    def palm(self) -> float:
        return np.linalg.norm(self.points[[5, 9, 13, 17]] - self.points[0], axis=1).mean()

    def placed(self, canvas: Pixels, centre: tuple[float, float], scale: float, cut_out: bool) -> Pixels:
        """A copy of `canvas` with this photo on it, or only its hand, so that the hand has this centre."""
        mask = self.mask if cut_out else np.full_like(self.mask, 255)
        layer = cv2.resize(np.dstack([self.pixels, mask]), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        shift = centre - scale * (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        layer = cv2.warpAffine(layer, np.column_stack([np.eye(2), shift.round()]), canvas.shape[1::-1])
        cover = layer[..., 3:] / 255
        return (canvas * (1 - cover) + layer[..., :3] * cover).astype(np.uint8)


def lit(gains: tuple[float, float, float], photo: Photo) -> Pixels:
    return (photo.pixels * gains).clip(0, 255).astype(np.uint8)


def far(room: Pixels, share: float, photo: Photo) -> Pixels:
    return photo.placed(cv2.resize(room, (1920, 1080)), (1150, 480), share * 1080 / photo.size, cut_out=False)


def before(face: Pixels, photo: Photo) -> Pixels:
    return photo.placed(face, (0.27 * face.shape[1], 0.58 * len(face)), 0.45 * len(face) / photo.size, cut_out=True)


def beside(fist: Photo, photo: Photo) -> Pixels:
    """The photo, widened, with a bystander's fist that is half the size and at the top."""
    rows, columns, _ = photo.pixels.shape
    wide = cv2.copyMakeBorder(photo.pixels, rows // 4, 0, 0, round(photo.size), cv2.BORDER_REPLICATE)
    return fist.placed(wide, (columns + photo.size / 2, 0.4 * photo.size), photo.palm / fist.palm / 2, cut_out=True)


def gloved(colour: tuple[int, int, int], photo: Photo) -> Pixels:
    """The photo with its hand in one colour, which keeps the shading and loses the creases and the nails."""
    shading = cv2.GaussianBlur(photo.pixels.mean(axis=2), (0, 0), photo.size / 60)
    shading /= np.average(shading, weights=photo.mask)
    cover = photo.mask[..., None] / 255
    return (photo.pixels * (1 - cover) + (shading[..., None] * colour).clip(0, 255) * cover).astype(np.uint8)


def conditions(data: Path, recognizer: Recognizer) -> dict[str, Callable[[Photo], Pixels]]:
    room = cv2.imread(data / "no-hands/000000000089.jpg", cv2.IMREAD_COLOR_RGB)
    face = cv2.imread(min((data / "asl-webcam/hawkcodesz/A").iterdir()), cv2.IMREAD_COLOR_RGB)[:, 160:]
    fist = Photo.of(data / "frames/S.jpg", recognizer)
    return {
        "As they are": lambda photo: photo.pixels,
        "Red and blue swapped": lambda photo: photo.pixels[..., ::-1],
        "Blue light": partial(lit, (0.25, 0.35, 1.2)),
        "Red light": partial(lit, (1.2, 0.35, 0.25)),
        "Green light": partial(lit, (0.25, 1.2, 0.35)),
        "A hand 10% of a 1080p picture's height": partial(far, room, 0.1),
        "A hand 7% of it": partial(far, room, 0.07),
        "A hand before a face": partial(before, cv2.resize(face, None, fx=2, fy=2)),
        "A bystander's fist, half the size and higher": partial(beside, fist),
        "Painted as a blue glove": partial(gloved, (70, 130, 220)),
        "Painted as a white glove": partial(gloved, (215, 215, 215)),
        "Painted as a black glove": partial(gloved, (25, 25, 25)),
    }


def as_gif(clip: Path) -> bytes:
    """A clip in FFmpeg's default palette, which dithers every grey with colours."""
    with av.open(clip) as source, av.open(gif := io.BytesIO(), "w", "gif") as target:
        video = source.streams.video[0]
        frames = list(source.decode(video))
        stream = target.add_stream("gif", video.average_rate, width=frames[0].width, height=frames[0].height)
        stream.cctx.pix_fmt = "bgr8"
        for frame in [*frames, None]:
            target.mux(stream.encode(frame))
    return gif.getvalue()


def is_right(recognizer: Recognizer, media: Pixels | Path | bytes, label: str) -> bool:
    return [each.label for each in recognizer.predict(media, top_k=1).predictions] == [label]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folders", nargs="*", default=FOLDERS)
    arguments = parser.parse_args()
    data, recognizer = arguments.data, Recognizer("asl-alphabet")
    changes = conditions(data, recognizer)
    rows = [[name] for name in changes]
    for folder in arguments.folders:
        labels = {
            path: path.stem if folder == "frames" else path.parent.name for path in (data / folder).rglob("*.jpg")
        }
        paths = sorted(path for path, label in labels.items() if label in STATIC_LETTERS)
        chosen = random.Random(0).sample(paths, min(PHOTOS_PER_FOLDER, len(paths)))
        photos = {path: Photo.of(path, recognizer) for path in chosen}
        for row, change in zip(rows, changes.values(), strict=True):
            right = [
                bool(photo) and is_right(recognizer, change(photo), labels[path]) for path, photo in photos.items()
            ]
            row.append(percent(fmean(right)))
    print(markdown_table(["Photos", *arguments.folders], rows))

    words, clips = Recognizer("isl-emergency"), sorted(data.glob("isl-emergency/signer-1[6-9]/*/*"))
    for name, form in {"as they are": Path.read_bytes, "as GIFs": as_gif}.items():
        print(
            f"{len(clips)} clips {name}:",
            percent(fmean(is_right(words, form(clip), clip.parent.name) for clip in clips)),
        )


if __name__ == "__main__":
    main()
