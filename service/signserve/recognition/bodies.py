"""The JSON bodies that carry a picture, a clip or landmarks.

These models are their only description: they parse requests, and the OpenAPI document is generated from them.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Final, Self

import pybase64
from pydantic import BaseModel, Field, PlainValidator, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from signserve.errors import InvalidLandmarksError, InvalidRequestError, MalformedBodyError, describe_fields
from signserve.media.clip import FrameList
from signserve.recognition.landmarks import LandmarksBody
from signserve.recognition.result import FrameRate, Options, Seconds

_URL_SAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")
_PIECE_CHARACTERS = 1 << 20
_BAD_BASE64: Final = "bad_base64"


def _decode_base64(text: object) -> bytes:
    if not isinstance(text, str):
        raise ValueError("must be a string, with the file's bytes in base64")
    first = text.find(",") + 1 if text.startswith("data:") else 0
    try:
        # In pieces, so that other threads get the interpreter's lock in between.
        pieces = [
            text[start : start + _PIECE_CHARACTERS].encode("ascii").translate(_URL_SAFE_TO_STANDARD, b" \t\r\n=")
            for start in range(first, len(text), _PIECE_CHARACTERS)
        ]
        payload = b"".join([*pieces, b"=" * (-sum(map(len, pieces)) % 4)])
        pieces.clear()
        return pybase64.b64decode(payload, validate=True)
    except ValueError:
        raise PydanticCustomError(
            _BAD_BASE64, "not valid base64. Send the file's bytes encoded, not its name or address"
        ) from None


Base64File = Annotated[
    bytes,
    PlainValidator(_decode_base64, json_schema_input_type=str),
    Field(description="A file in base64, or a data URL."),
]


class ImageBody(BaseModel):
    """One image."""

    image: Base64File


class ClipBody(BaseModel):
    """One video, or an animated GIF or AVIF."""

    clip: Base64File


class FramesBody(BaseModel):
    """A clip as a list of images, in order."""

    frames: list[Base64File] = Field(fail_fast=True)
    fps: FrameRate | None = None
    times_s: Annotated[list[Seconds], Field(fail_fast=True)] | None = Field(
        None, description="One time in seconds for each frame, in place of `fps`."
    )

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        if self.fps and self.times_s:
            raise ValueError("Give `fps` or `times_s`, not both")
        return self


class FrameTime(BaseModel):
    """The field that a streamed frame may add to its body."""

    time_s: Seconds | None = None


type JsonBody = ImageBody | ClipBody | FramesBody | LandmarksBody

_QUERY_ONLY = Options.model_fields.keys() - FramesBody.model_fields.keys()


def source_of_json(document: Any) -> bytes | FrameList | LandmarksBody:
    """Validate a `JsonBody`, and return what it carries in the form that the pipeline reads."""
    fields = document if isinstance(document, Mapping) else {}
    given = {name: value for name, value in fields.items() if value is not None}
    refuse_misplaced_options(given)
    match [name for name in ("image", "hands", "clip", "frames") if name in given]:
        case ["image"]:
            return validate(ImageBody, given).image
        case ["clip"]:
            return validate(ClipBody, given).clip
        case ["frames"]:
            body = validate(FramesBody, given)
            return FrameList(body.frames, body.fps, body.times_s)
        case ["hands"]:
            return validate(LandmarksBody, given, InvalidLandmarksError)
    raise InvalidRequestError(
        'Send one of {"image": base64}, {"clip": base64}, {"frames": [base64, …]} and '
        '{"hands": [{"landmarks": […]}], "width": …, "height": …}.'
    )


def validate[Body: BaseModel](
    model: type[Body], fields: object, invalid: type[InvalidRequestError] = InvalidRequestError
) -> Body:
    """Return `fields` as a `model`, or raise `invalid` with the faulty fields. Broken base64 is a malformed body."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        faults = error.errors()
    kind = MalformedBodyError if any(fault["type"] == _BAD_BASE64 for fault in faults) else invalid
    raise kind(f"{describe_fields(faults)}.")


def refuse_misplaced_options(names: Iterable[str]) -> None:
    """Raise if a body's fields include a query option, since an ignored `rotate` would give a wrong answer."""
    if misplaced := sorted(_QUERY_ONLY.intersection(names)):
        raise InvalidRequestError(f"`{misplaced[0]}` is a query option. Put it in the URL, not in the body.")
