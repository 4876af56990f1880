"""The options and the result of a prediction, which are the same in Python, on the command line and over HTTP."""

import secrets
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from signserve.errors import InvalidRequestError, describe_fields
from signserve.media.frame import Frame, Picture

Status = Literal["ok", "uncertain", "no_hand"]
Hint = Literal["hand_too_small", "hand_cut_off", "too_dark", "too_bright", "several_signs", "few_frames_with_hands"]
FrameRate = Annotated[float, Field(ge=0.01, le=1000)]
# The bound admits Unix times.
Seconds = Annotated[float, Field(ge=0, le=1e11)]


def _quarter_turn(degrees: int) -> int:
    if degrees not in (0, 90, 180, 270):
        raise ValueError("must be 0, 90, 180 or 270")
    return degrees


def is_none(value: object) -> bool:
    """Return whether a value is None, for leaving a field out of the JSON."""
    return value is None


class Options(BaseModel):
    """The query options of a prediction."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    top_k: int = Field(5, ge=1, description="How many predictions to return.")
    landmarks: bool = Field(False, description="Add each hand's 21 landmarks.")
    rotate: Annotated[int, AfterValidator(_quarter_turn)] = Field(
        0, description="Turn the picture clockwise first.", json_schema_extra={"enum": [0, 90, 180, 270]}
    )
    mirrored: bool = Field(False, description="The pixels are flipped. Changes only the handedness.")
    expect: str | None = Field(None, description="Add this label's probability and rank.")
    fps: FrameRate = Field(10, description="The rate of a list of frames that does not give its own.")

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Validate options, and raise an error that lists the known ones if any is wrong."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InvalidRequestError(
                f"{describe_fields(error.errors())}. The options are: {', '.join(cls.model_fields)}."
            ) from None


DEFAULT_OPTIONS = Options()


class ModelId(BaseModel):
    """The model and version that answered."""

    name: str
    version: int


class Prediction(BaseModel):
    """A label and its calibrated probability."""

    label: str
    probability: float


class Expected(Prediction):
    """How the label given in `expect` fared."""

    rank: int | None = Field(description="1 is the best prediction; null when there is no hand.")


class FoundHand(BaseModel):
    """A hand in the picture."""

    box: list[float] = Field(description="x0, y0, x1, y1 as fractions of the upright picture.")
    handedness: Literal["left", "right"] | None = Field(description="Null for landmarks sent without it.")
    score: float
    landmarks: list[list[float]] | None = Field(None, exclude_if=is_none)


class Media(BaseModel):
    """What was read, once it was upright."""

    kind: Literal["image", "landmarks", "clip"]
    width: int
    height: int
    duration_s: float | None = Field(None, exclude_if=is_none)
    frames: int | None = Field(None, exclude_if=is_none, description="How many of a clip's frames were read.")
    time_s: float | None = Field(None, exclude_if=is_none, description="The frame of a clip that `hands` are from.")

    @classmethod
    def of(cls, picture: Picture) -> Self:
        """Describe a still picture, or the picture that a client's landmarks came from."""
        return cls(
            kind="image" if isinstance(picture, Frame) else "landmarks", width=picture.width, height=picture.height
        )


class Segment(Prediction):
    """A letter or a sign, and when it was made."""

    start_s: float
    end_s: float


class Latency(BaseModel):
    """The milliseconds spent in each stage."""

    queue: float
    decode: float
    detect: float
    classify: float
    total: float


class Result(BaseModel):
    """The answer for one picture, clip or set of landmarks."""

    request_id: str = Field(default_factory=lambda: secrets.token_hex(16))
    model: ModelId
    status: Status
    label: str | None = Field(description="Null unless the status is ok.")
    predictions: list[Prediction]
    expected: Expected | None = Field(None, exclude_if=is_none)
    hands: list[FoundHand] = Field(description="The hand that was read comes first.")
    hints: list[Hint]
    media: Media
    latency_ms: Latency
    text: str | None = Field(None, exclude_if=is_none, description="What a clip spells to an image model.")
    segments: list[Segment] | None = Field(None, exclude_if=is_none, description="The letters of `text`.")


class StreamResult(Result):
    """The answer for one frame of a live video. Its `text` is everything so far."""

    type: Literal["result"] = "result"
    frame: int | None = Field(description="Counts every frame received, from 0. Null for a flush before the first.")
    time_s: float
    segment: Segment | None = Field(None, exclude_if=is_none, description="The sign that this frame completed.")
