"""Landmarks from a client that ran MediaPipe itself."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from signserve.errors import InvalidLandmarksError
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Picture

_SEND = "Send MediaPipe's normalised landmarks: x and y as fractions from the top left, z on x's scale."


def _as_triple(point: object) -> object:
    return [point.get(axis) for axis in "xyz"] if isinstance(point, dict) else point


def _lower_case(side: object) -> object:
    return side.lower() if isinstance(side, str) else side


Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Point = Annotated[tuple[Coordinate, Coordinate, Coordinate], BeforeValidator(_as_triple)]


class ClientHand(BaseModel):
    landmarks: list[Point] = Field(min_length=21, max_length=21)
    handedness: Annotated[Literal["left", "right"] | None, BeforeValidator(_lower_case)] = None
    score: float = Field(1.0, ge=0, le=1)

    def upright(self, picture: Picture, degrees_clockwise: int) -> Hand:
        _check_plausible(self.landmarks)
        landmarks = np.array(self.landmarks, np.float32)
        for _ in range(degrees_clockwise // 90):
            x, y, z = landmarks.T
            landmarks = np.stack([1 - y, x, z * picture.width / picture.height], axis=1)
            picture = Picture(picture.height, picture.width)
        return Hand(landmarks, self.score, self.handedness and self.handedness == "right")


class ClientHands(BaseModel):
    hands: list[ClientHand] = Field(max_length=MAX_HANDS)
    width: int = Field(gt=0, le=100_000)
    height: int = Field(gt=0, le=100_000)

    def upright(self, degrees_clockwise: int) -> tuple[Picture, list[Hand]]:
        sent = Picture(self.width, self.height)
        turned = Picture(self.height, self.width) if degrees_clockwise % 180 else sent
        return turned, [hand.upright(sent, degrees_clockwise) for hand in self.hands]


def _check_plausible(landmarks: list[Point]) -> None:
    """Each of these mistakes would otherwise get a confident wrong answer."""
    xs, ys, zs = zip(*landmarks, strict=True)
    left, top, right, bottom, depth = min(xs), min(ys), max(xs), max(ys), max(zs) - min(zs)
    # A hand partly out of view has fractions a little outside 0 to 1.
    if min(left, top) < -1 or max(right, bottom) > 2:
        raise InvalidLandmarksError(f"The landmarks look like pixels. {_SEND}")
    # World landmarks are metres round the middle of the hand; a real hand never sits on the corner.
    if max(left, top) < 0.01 and min(left, top) < 0 and max(right, bottom) < 0.2:
        raise InvalidLandmarksError(f"The landmarks look like world coordinates. {_SEND}")
    if depth < 1e-6:
        raise InvalidLandmarksError(f"The landmarks have a flat z, and depth is needed. {_SEND}")
    if depth > 10 * max(right - left, bottom - top):
        raise InvalidLandmarksError(f"The landmarks' z is not on the scale of x. {_SEND}")
