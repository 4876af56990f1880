"""The body in which a client sends landmarks that it found itself, in place of a picture."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from signserve.errors import InvalidLandmarksError
from signserve.hands.hand import MAX_HANDS, Hand
from signserve.media.frame import Picture

_SEND = "Send MediaPipe's normalised landmarks: x and y as fractions from the top left, z on x's scale."
# A hand that is partly out of view has fractions outside 0 to 1, but by no more than this.
_MAX_OUTSIDE = 1
# World landmarks are metres round the middle of the hand. As fractions, they would be a hand on the picture's corner.
_AT_ORIGIN, _MAX_HAND_METRES = 0.01, 0.2
_MAX_DEPTH_PER_SIZE = 10


def _as_triple(point: object) -> object:
    return [point.get(axis) for axis in "xyz"] if isinstance(point, dict) else point


def _lower_case(side: object) -> object:
    return side.lower() if isinstance(side, str) else side


Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Triple = tuple[Coordinate, Coordinate, Coordinate]


class NamedPoint(BaseModel):
    """A point as MediaPipe's own libraries give it."""

    x: Coordinate
    y: Coordinate
    z: Coordinate


Point = Annotated[Triple, BeforeValidator(_as_triple, json_schema_input_type=Triple | NamedPoint)]


class ClientHand(BaseModel):
    """One hand's landmarks, in MediaPipe's order and as fractions of the picture."""

    landmarks: list[Point] = Field(min_length=21, max_length=21)
    handedness: Annotated[Literal["left", "right"] | None, BeforeValidator(_lower_case)] = None
    score: float = Field(1.0, ge=0, le=1)

    @property
    def is_placeholder(self) -> bool:
        """Whether every coordinate is 0, which is how many clients say that a hand is out of view."""
        return not any(map(any, self.landmarks))

    def upright(self, picture: Picture, degrees_clockwise: int) -> Hand:
        """Check the landmarks, and return them as a hand in the rotated picture."""
        _check_plausible(self.landmarks)
        landmarks = np.array(self.landmarks, np.float32)
        for _ in range(degrees_clockwise // 90):
            x, y, z = landmarks.T
            landmarks = np.stack([1 - y, x, z * picture.width / picture.height], axis=1)
            picture = Picture(picture.height, picture.width)
        return Hand(landmarks, self.score, self.handedness and self.handedness == "right")


class LandmarksBody(BaseModel):
    """The hands in one picture, and that picture's size in pixels."""

    hands: list[ClientHand] = Field(max_length=MAX_HANDS)
    width: int = Field(gt=0, le=100_000)
    height: int = Field(gt=0, le=100_000)

    def upright(self, degrees_clockwise: int) -> tuple[Picture, list[Hand]]:
        """Return the picture's size and its hands, rotated by a multiple of 90 degrees."""
        sent = Picture(self.width, self.height)
        turned = Picture(self.height, self.width) if degrees_clockwise % 180 else sent
        return turned, [hand.upright(sent, degrees_clockwise) for hand in self.hands if not hand.is_placeholder]


def _check_plausible(landmarks: list[Point]) -> None:
    """Refuse landmarks in the wrong units, which would otherwise get a confident wrong answer."""
    xs, ys, zs = zip(*landmarks, strict=True)
    left, top, right, bottom, depth = min(xs), min(ys), max(xs), max(ys), max(zs) - min(zs)
    if min(left, top) < -_MAX_OUTSIDE or max(right, bottom) > 1 + _MAX_OUTSIDE:
        raise InvalidLandmarksError(f"The landmarks look like pixels. {_SEND}")
    if max(left, top) < _AT_ORIGIN and min(left, top) < 0 and max(right, bottom) < _MAX_HAND_METRES:
        raise InvalidLandmarksError(f"The landmarks look like world coordinates. {_SEND}")
    if depth < 1e-6:
        raise InvalidLandmarksError(f"The landmarks have a flat z, and depth is needed. {_SEND}")
    if depth > _MAX_DEPTH_PER_SIZE * max(right - left, bottom - top):
        raise InvalidLandmarksError(f"The landmarks' z is not on the scale of x. {_SEND}")
