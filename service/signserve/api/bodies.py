"""Request bodies to what the pipeline reads. The bytes decide the form, never the declared type."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

import pybase64
from pydantic import BaseModel, Field, ValidationError

from signserve.api.multipart import split_multipart
from signserve.errors import (
    EmptyBodyError,
    InvalidLandmarksError,
    InvalidRequestError,
    MalformedBodyError,
    TooLargeError,
    describe_fields,
)
from signserve.media.clip import FrameList
from signserve.recognition.client_hands import ClientHands
from signserve.recognition.pipeline import Source, Still
from signserve.recognition.result import FrameRate, Options

# A file's bytes, or a JSON value that has not been checked yet.
type Item = Any
Seconds = Annotated[float, Field(ge=0, le=1e11)]

_MOST_JSON_VALUES = 200_000
_URL_SAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


class _Timing(BaseModel):
    fps: FrameRate | None = None
    times_s: list[Seconds] | None = None
    time_s: Seconds | None = None


def single_source(body: bytes) -> Source:
    match _opening(body):
        case b"{" | b"[":
            return source_of(parse_json(body))
        case b"-":
            files, fps = _form(body)
            return files[0] if len(files) == 1 else FrameList(files, _timing({"fps": fps}).fps)
    return body


def streamed_frame(message: bytes | str) -> tuple[Still, float | None]:
    """The frame and its time, if it has one."""
    if isinstance(message, bytes):
        return message, None
    document = parse_json(message)
    if not isinstance(document, dict) or not document.keys() & {"image", "hands"}:
        raise InvalidRequestError(
            'Send a binary image, {"image": base64}, a `hands` body, {"type": "reset"} or {"type": "flush"}.'
        )
    source = source_of(document)
    if isinstance(source, FrameList):
        raise InvalidRequestError("A stream takes one frame in each message.")
    return source, _timing(document).time_s


def batch_items(body: bytes, max_items: int) -> list[Item]:
    items = None
    match _opening(body):
        case b"{":
            document = parse_json(body)
            _refuse_misplaced_options(document)
            items = document.get("items")
        case b"-":
            items, _ = _form(body)
    if not isinstance(items, list) or not items:
        raise InvalidRequestError('A batch is repeated multipart `file` parts, or {"items": [{"image": …}, …]}.')
    check_batch_size(len(items), max_items)
    return items


def check_batch_size(count: int, max_items: int) -> None:
    if count > max_items:
        raise TooLargeError(f"{count} items is over the limit of {max_items} (--max-batch-items).")


def source_of(item: Item) -> Source:
    if isinstance(item, bytes):
        return item
    given = {name: value for name, value in item.items() if value is not None} if isinstance(item, dict) else {}
    _refuse_misplaced_options(given)
    match [name for name in ("image", "hands", "clip", "frames") if name in given]:
        case ["image" | "clip" as name]:
            return from_base64(name, given[name])
        case ["frames"]:
            if not isinstance(given["frames"], list):
                raise InvalidRequestError("`frames` must be a list of images in base64.")
            timing = _timing(given)
            if timing.fps and timing.times_s:
                raise InvalidRequestError("Give `fps` or `times_s`, not both.")
            frames = [from_base64(f"frames.{index}", each) for index, each in enumerate(given["frames"])]
            return FrameList(frames, timing.fps, timing.times_s)
        case ["hands"]:
            try:
                return ClientHands.model_validate(given)
            except ValidationError as error:
                raise InvalidLandmarksError(f"{describe_fields(error.errors())}.") from None
    raise InvalidRequestError(
        'Send one of {"image": base64}, {"clip": base64}, {"frames": [base64, …]} and '
        '{"hands": [{"landmarks": […]}], "width": …, "height": …}.'
    )


def _opening(body: bytes) -> bytes:
    """No image or video format starts with a bracket, a dash, white space or a byte-order mark."""
    if not body:
        raise EmptyBodyError("The body is empty. Send an image or a clip, as with `curl --data-binary @photo.jpg`.")
    return body[:256].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]


def parse_json(body: bytes | str) -> Any:
    # Parsing holds the interpreter's lock, and a body of nothing but tiny values would stall every other request.
    if len(body) > _MOST_JSON_VALUES and _count_commas(body) > _MOST_JSON_VALUES:
        raise TooLargeError(f"The JSON is over the limit of {_MOST_JSON_VALUES:,} values.")
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise MalformedBodyError(f"The JSON is not valid: {error}.") from None


def _count_commas(body: bytes | str) -> int:
    return body.count(",") if isinstance(body, str) else body.count(b",")


def _timing(fields: dict[str, Any]) -> _Timing:
    try:
        return _Timing.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequestError(f"{describe_fields(error.errors())}.") from None


def _form(body: bytes) -> tuple[list[bytes], bytes | None]:
    """Its files, and its `fps` field."""
    parts = [(part.name, part) for part in split_multipart(body)]
    _refuse_misplaced_options(name for name, _ in parts)
    files = [part.content for name, part in parts if name == "file"]
    if not files:
        raise InvalidRequestError("The multipart body has no part named `file`. Send the file under that name.")
    return files, next((part.content for name, part in parts if name == "fps"), None)


def from_base64(name: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise InvalidRequestError(f"`{name}` must be a string: the file's bytes in base64.")
    try:
        payload = (text.partition(",")[2] if text.startswith("data:") else text).encode("ascii")
        payload = payload.translate(_URL_SAFE_TO_STANDARD, b" \t\r\n=")
        return pybase64.b64decode(payload + b"=" * (-len(payload) % 4), validate=True)
    except ValueError:
        raise MalformedBodyError(
            f"`{name}` is not valid base64. Send the file's bytes encoded, not its name or address."
        ) from None


def _refuse_misplaced_options(names: Iterable[str]) -> None:
    # An ignored `rotate` would be a wrong answer with no sign of trouble.
    if misplaced := sorted((Options.model_fields.keys() - _Timing.model_fields.keys()) & {*names}):
        raise InvalidRequestError(f"`{misplaced[0]}` is a query option. Put it in the URL, not in the body.")
