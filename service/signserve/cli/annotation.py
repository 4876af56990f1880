"""Draws a result on its picture."""

import unicodedata
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from signserve.errors import SetupError
from signserve.hands.hand import DIGITS
from signserve.media.frame import Frame
from signserve.recognition.result import Result

_SURE, _UNSURE, _OTHER_HAND = "#00c853", "#ffab00", "#9e9e9e"
_MIN_STROKE, _PIXELS_PER_STROKE = 2, 250
_MIN_FONT_SIZE, _LETTERS_ACROSS = 12, 22


def save_annotated(frame: Frame, result: Result, caption: str, folder: Path, stem: str) -> None:
    """Save a frame in `folder` as a JPEG, with the result's hands and a caption drawn on it."""
    image = Image.fromarray(frame.pixels)
    draw = ImageDraw.Draw(image)
    stroke = max(_MIN_STROKE, max(image.size) // _PIXELS_PER_STROKE)
    read_colour = _SURE if result.status == "ok" else _UNSURE
    for hand, colour in zip(result.hands, (read_colour, _OTHER_HAND), strict=False):
        draw.rectangle((np.array(hand.box) * (image.size * 2)).tolist(), outline=colour, width=stroke // 2)
        points = np.array(hand.landmarks)[:, :2] * image.size
        for digit in DIGITS:
            draw.line(points[list(digit)].ravel().tolist(), fill=colour, width=stroke, joint="curve")
        for point in points.tolist():
            draw.circle(point, stroke, fill="white")
    size = max(_MIN_FONT_SIZE, image.width // _LETTERS_ACROSS)
    draw.text(
        (size / 2, size / 3), _in_ascii(caption), read_colour, font_size=size, stroke_width=2, stroke_fill="black"
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        image.save(_unused_path(folder, stem), quality=90)
    except OSError as error:
        raise SetupError(f"Cannot save into {folder}: {error.strerror}.") from None


def _in_ascii(text: str) -> str:
    """Replace letters outside ASCII with their names, since Pillow's own font has no Arabic or Bangla."""
    return "".join(each if each.isascii() else f"[{unicodedata.name(each, '?').title()}]" for each in text)


def _unused_path(folder: Path, stem: str) -> Path:
    """Return a path that overwrites neither the user's own photo nor the drawing of another file."""
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.jpg" for number in count(1))
    return next(path for path in paths if not path.exists())
