"""Makes augmented views of a picture, as another camera in another room might have taken it.

Each view goes through the detector, so a model learns from the errors that it will really be given.
"""

import cv2
import numpy as np
from numpy.random import Generator

from signserve.media.frame import Frame, Pixels
from signserve.runtime import Array

_LONGEST_SIDE = 448
# In a picture of a hand cut out on black: the background is at most the first level, and the hand above the second.
_BLACK_LEVEL, _HAND_LEVEL = 10, 22


def augmented_view(frame: Frame, random: Generator, mirror: bool) -> Frame:
    """Return a picture reframed, relit, and degraded as by a cheap camera."""
    pixels = frame.pixels[:, ::-1] if mirror else frame.pixels
    pixels = _resized(pixels, min(1, _LONGEST_SIDE / max(pixels.shape)))
    pixels = _reframed(pixels, random)
    relit = np.asarray(cv2.LUT(pixels, random_lighting(random)), np.uint8)
    return Frame.of(_through_cheap_camera(relit, random))


def _resized(pixels: Array, scale: float) -> Pixels:
    size = [max(8, round(side * scale)) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _reframed(pixels: Pixels, random: Generator) -> Pixels:
    """Tilt and stretch a picture, and zoom out. A hand that was cut out on black gets a room behind it."""
    height, width, _ = pixels.shape
    cut_out = _is_cut_out(pixels)
    room = random.uniform(1.3, 2.4) if cut_out else random.uniform(1, 1.6)
    scale = min(1, _LONGEST_SIDE / (room * max(height, width)))
    size = (round(width * room * scale), round(height * room * scale))
    pixels = _resized(pixels, scale)

    centre = np.array(pixels.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D((0, 0), random.normal(0, 8), 1)
    matrix[:, :2] *= np.exp(random.normal(0, 0.05, 2))
    matrix[:, 2] = np.array(size) / 2 - matrix[:, :2] @ centre
    border = cv2.BORDER_CONSTANT if cut_out else cv2.BORDER_REPLICATE
    moved = cv2.warpAffine(pixels, matrix, size, borderMode=border)
    if cut_out:
        lit = cv2.cvtColor(moved, cv2.COLOR_RGB2GRAY) > _HAND_LEVEL
        solid = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        cover = cv2.blur(cv2.erode(solid, np.ones((2, 2), np.uint8)).astype(np.float32), (2, 2))
        moved = cv2.blendLinear(moved, random_background(size, random), cover, 1 - cover)
    return np.asarray(moved, np.uint8)


def _is_cut_out(pixels: Pixels) -> bool:
    """Return whether a picture is black all round and between the fingers, which one in a black frame is not."""
    lit = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) > _BLACK_LEVEL
    rim = np.concatenate([lit[0], lit[-1], lit[:, 0], lit[:, -1]])
    _, _, width, height = cv2.boundingRect(lit.astype(np.uint8))
    return bool(rim.mean() < 0.3 and lit.sum() < 0.9 * width * height)


def random_background(size: tuple[int, int], random: Generator) -> Array:
    """Return a blurred wall with random rectangles and lines on it, which stands in for a room."""

    def colour() -> Array:
        return np.clip(random.uniform(20, 235) + random.normal(0, 25, 3), 0, 255)

    patches = np.clip(colour() + random.normal(0, 20, (4, 4, 1)), 0, 255).astype(np.uint8)
    wall = cv2.resize(patches, size, interpolation=cv2.INTER_CUBIC)
    for _ in range(random.integers(0, 14)):
        start, end = (random.uniform(-0.1, 1.1, (2, 2)) * size).astype(int).tolist()
        if random.random() < 0.5:
            cv2.rectangle(wall, start, end, colour().tolist(), cv2.FILLED)
        else:
            cv2.line(wall, start, end, colour().tolist(), int(random.integers(1, 24)))
    return cv2.GaussianBlur(wall, (0, 0), random.uniform(0.5, 3))


def random_lighting(random: Generator) -> Array:
    """Return a table for `cv2.LUT` with a random gain, colour cast, haze and gamma."""
    dim = random.random() < 0.3
    gain = (random.uniform(0.3, 0.6) if dim else random.uniform(0.7, 1.25)) * np.exp(random.normal(0, 0.08, 3))
    haze = random.uniform(0, 0.12) * gain.mean()
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(0.05, 0.25))
    table: Array = np.clip((haze + curve * gain * (1 - haze)) * 255, 0, 255).astype(np.uint8)
    return table[:, None]


def _through_cheap_camera(pixels: Pixels, random: Generator) -> Pixels:
    # Thumbnails have no detail to spare.
    smallest = min(1, max(0.4, 160 / max(pixels.shape)))
    pixels = _resized(pixels, random.uniform(smallest, 1))
    noise = random.standard_normal(pixels.shape, np.float32) * random.uniform(0, 3)
    noisy = np.clip(pixels + noise, 0, 255).astype(np.uint8)
    _, jpeg = cv2.imencode(".jpg", noisy[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 95))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), np.uint8)
