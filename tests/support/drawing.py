"""Draws a right hand, palm to the camera, as shaded capsules between its 21 joints."""

import io
import math

import cv2
import numpy as np
from PIL import Image

SKIN = (224, 168, 138)
WALL = (60, 90, 70)

# Lengths are in palms, with y up from the wrist and z towards the camera.
KNUCKLES = ((0.30, 0.98), (0.08, 1.03), (-0.13, 0.98), (-0.32, 0.88))
BONES = ((0.42, 0.26, 0.21), (0.46, 0.29, 0.22), (0.42, 0.27, 0.21), (0.33, 0.20, 0.19))
THUMBS = {
    "out": ((0.25, 0.18, 0.05), (0.55, 0.38, 0.08), (0.82, 0.52, 0.10), (1.07, 0.60, 0.10)),
    "in": ((0.24, 0.16, 0.08), (0.36, 0.45, 0.22), (0.17, 0.68, 0.36), (-0.08, 0.76, 0.40)),
}
# The thumb, then each finger's lean in degrees, or None where it is folded.
POSES = {
    "B": ("in", (-2, 0, 2, 4)),
    "L": ("out", (3, None, None, None)),
    "V": ("in", (17, -12, None, None)),
    "W": ("in", (18, 0, -18, None)),
    "open": ("out", (16, 2, -12, -30)),
}


def joints(pose):
    thumb, leans = POSES[pose]
    points = [(0, 0, 0), *THUMBS[thumb]]
    for (x, y), bones, lean in zip(KNUCKLES, BONES, leans, strict=True):
        points.append((x, y, 0))
        bends = (70, 170, 215) if lean is None else (0, 3, 6)
        side = math.radians(lean or 0)
        for length, bend in zip(bones, np.radians(bends), strict=True):
            step = (math.sin(side) * math.cos(bend), math.cos(side) * math.cos(bend), math.sin(bend))
            points.append(np.add(points[-1], np.multiply(step, length)))
    return np.array(points, float)


def draw_hand(pose, size=(640, 480), wrist=(0.5, 0.8), palm=0.3, tilt=0, skin=SKIN, wall=WALL):
    """`wrist` is in fractions of the picture and `palm` in its heights. `wall` may be a picture."""
    width, height = size
    scale, turn = palm * height, math.radians(tilt)
    to_pixels = scale * np.array([[math.cos(turn), math.sin(turn), 0], [math.sin(turn), -math.cos(turn), 0], [0, 0, 1]])
    depth = np.full((height, width), -np.inf, np.float32)
    for start, end, first_radius, last_radius in _capsules(joints(pose)):
        for along in np.linspace(0, 1, 24):
            centre = (start + (end - start) * along) @ to_pixels + (wrist[0] * width, wrist[1] * height, 0)
            _add_ball(depth, centre, scale * (first_radius + (last_radius - first_radius) * along))

    inside = np.isfinite(depth)
    surface = cv2.GaussianBlur(np.where(inside, depth, -0.1 * scale).astype(np.float32), (0, 0), scale / 20)
    down, across = np.gradient(surface)
    light = np.clip((0.3 * across + 0.35 * down + 0.9) / np.sqrt(across**2 + down**2 + 1), 0, 1)
    shaded = (0.6 + 0.45 * light)[..., None] ** (0.8, 1.1, 1.2) * skin
    cover = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 0.8)[..., None]
    return Image.fromarray((shaded * cover + np.asarray(wall) * (1 - cover)).clip(0, 255).astype(np.uint8))


def _capsules(points):
    for side in (-0.1, 0, 0.1):
        yield np.array([side, 0.1, -0.05]), np.array([side * 1.4, -1.6, -0.05]), 0.21, 0.24
    for knuckle in (5, 9, 13, 17):
        yield points[knuckle] * (0.5, 0.2, 1), points[knuckle], 0.21, 0.16
        for bone in range(3):
            yield points[knuckle + bone], points[knuckle + bone + 1], 0.13 - 0.01 * bone, 0.12 - 0.01 * bone
    yield points[2], points[5] - (0, 0.25, 0), 0.1, 0.1
    for bone, radii in enumerate(((0.2, 0.14), (0.135, 0.115), (0.115, 0.095)), start=1):
        yield points[bone], points[bone + 1], *radii


def _add_ball(depth, centre, radius):
    x, y, z = centre
    rows, columns = (
        np.arange(max(0, int(middle - radius)), min(limit, int(middle + radius) + 2))
        for middle, limit in zip((y, x), depth.shape, strict=True)
    )
    room = radius**2 - (rows[:, None] - y) ** 2 - (columns - x) ** 2
    window = np.ix_(rows, columns)
    depth[window] = np.maximum(depth[window], np.where(room > 0, z + np.sqrt(np.abs(room)), -np.inf))


def encoded(image, format="JPEG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()
