"""Parses request bodies. The bytes decide the form, never the declared type."""

import asyncio
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, Field, SkipValidation

from signserve.api.http.json_text import parse_json
from signserve.api.http.multipart import split_multipart
from signserve.errors import EmptyBodyError, InvalidRequestError, TooLargeError
from signserve.media.clip import FrameList
from signserve.media.formats import is_photo
from signserve.recognition.bodies import JsonBody, refuse_misplaced_options, source_of_json, validate
from signserve.recognition.result import FrameRate
from signserve.recognition.sources import Source

# Parsing a smaller body costs the event loop less than handing it to a thread would.
_MAX_INLINE_BYTES = 32_000
_MAX_LEADING_SPACE = 256
_JSON_PHOTO = re.compile(rb'\s{0,256}\{\s{0,256}"image"\s{0,256}:\s{0,256}"')


class BatchForm(BaseModel):
    """A multipart body with a `file` part for each item."""

    file: list[Annotated[bytes, Field(json_schema_extra={"format": "binary"})]] = Field(min_length=1)


class PredictForm(BatchForm):
    """A multipart body with one file, or with the frames of a clip in order."""

    fps: FrameRate | None = None


class BatchBody(BaseModel):
    """The items of a batch. Each is validated in its turn, so that a bad one fails alone."""

    items: list[SkipValidation[JsonBody]] = Field(min_length=1)


async def parse_without_blocking[Parsed](parse: Callable[[Any], Parsed], content: object) -> Parsed:
    """Return `parse(content)`, from another thread unless the content is a bare photo or a few bytes."""
    is_quick = isinstance(content, bytes) and (len(content) <= _MAX_INLINE_BYTES or is_photo(content))
    return parse(content) if is_quick else await asyncio.to_thread(parse, content)


def parse_body(body: bytes) -> Source:
    """Return the picture, clip or landmarks in a body that is JSON, multipart or the file itself."""
    match _first_character(body):
        case b"{" | b"[":
            return source_of_json(parse_json(body))
        case b"-":
            form = _parse_form(PredictForm, body)
            return form.file[0] if len(form.file) == 1 else FrameList(form.file, form.fps)
    return body


def parse_batch(body: bytes, max_items: int) -> list[Any]:
    """Return a batch's items, for `parse_item`."""
    items: list[Any]
    match _first_character(body):
        case b"{":
            refuse_misplaced_options(document := parse_json(body))
            items = validate(BatchBody, document).items
        case b"-":
            items = _parse_form(BatchForm, body).file
        case _:
            raise InvalidRequestError('A batch is repeated multipart `file` parts, or {"items": [{"image": …}, …]}.')
    check_batch_size(len(items), max_items)
    return items


def parse_item(item: Any) -> Source:
    """Return the picture, clip or landmarks in an item of a batch, which is a file or a JSON body."""
    return item if isinstance(item, bytes) else source_of_json(item)


def check_batch_size(count: int, max_items: int) -> None:
    """Raise if a batch has too many items."""
    if count > max_items:
        raise TooLargeError(f"{count} items is over the limit of {max_items} (--max-batch-items).")


def starts_as_photo(start: bytes) -> bool:
    """Return whether a body's start shows that it is one photo. A form's first file may be a clip's first frame."""
    return is_photo(start) or bool(_JSON_PHOTO.match(start))


def _first_character(body: bytes) -> bytes:
    # No image or video format starts with a bracket, a dash, white space or a byte-order mark.
    if not body:
        raise EmptyBodyError("The body is empty. Send an image or a clip, as with `curl --data-binary @photo.jpg`.")
    return body[:_MAX_LEADING_SPACE].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]


def _parse_form[Form: BatchForm](model: type[Form], body: bytes) -> Form:
    fields = split_multipart(body)
    refuse_misplaced_options(fields)
    if not (files := fields.get("file")):
        raise InvalidRequestError("The multipart body has no part named `file`. Send the file under that name.")
    # A rate means nothing for one file, and generated forms send it empty or as 0.
    return validate(model, {"file": files, "fps": fields.get("fps", [None])[0] if len(files) > 1 else None})
