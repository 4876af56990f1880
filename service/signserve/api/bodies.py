"""Request bodies to what the pipeline reads. The bytes decide the form, never the declared type."""

import json
from collections.abc import Iterable
from typing import Any

import pybase64
from pydantic import ValidationError

from signserve.api.multipart import split_multipart
from signserve.errors import (
    EmptyBodyError,
    InvalidLandmarksError,
    InvalidRequestError,
    MalformedBodyError,
    TooLargeError,
    describe_fields,
)
from signserve.media.formats import refuse_clip
from signserve.recognition.client_hands import ClientHands
from signserve.recognition.pipeline import Source
from signserve.recognition.result import Options

# A file's bytes, or a JSON value that has not been checked yet.
Item = Any

_URL_SAFE_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


def single_item(body: bytes) -> Item:
    match _opening(body):
        case b"{" | b"[":
            return _json(body)
        case b"-":
            first, *others = _files(body)
            if others:
                raise refuse_clip("A body with several `file` parts")
            return first
    return body


def batch_items(body: bytes, max_items: int) -> list[Item]:
    items = None
    match _opening(body):
        case b"{":
            document = _json(body)
            _refuse_misplaced_options(document)
            items = document.get("items")
        case b"-":
            items = _files(body)
    if not isinstance(items, list) or not items:
        raise InvalidRequestError('A batch is repeated multipart `file` parts, or {"items": [{"image": …}, …]}.')
    if len(items) > max_items:
        raise TooLargeError(f"{len(items)} items is over the limit of {max_items} (--max-batch-items).")
    return items


def source_of(item: Item) -> Source:
    if isinstance(item, bytes):
        return item
    given = {name: value for name, value in item.items() if value is not None} if isinstance(item, dict) else {}
    _refuse_misplaced_options(given)
    match [name for name in ("image", "hands", "clip", "frames") if name in given]:
        case ["image"]:
            return _base64(given["image"])
        case ["hands"]:
            try:
                return ClientHands.model_validate(given)
            except ValidationError as error:
                raise InvalidLandmarksError(f"{describe_fields(error.errors())}.") from None
        case [name]:
            raise refuse_clip(f"A `{name}` body")
    raise InvalidRequestError(
        'Send either {"image": base64} or {"hands": [{"landmarks": […]}], "width": …, "height": …}.'
    )


def _opening(body: bytes) -> bytes:
    """No image format starts with a bracket, a dash, white space or a byte-order mark."""
    if not body:
        raise EmptyBodyError("The body is empty. Send an image, as with `curl --data-binary @photo.jpg`.")
    return body[:256].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise MalformedBodyError(f"The body starts like JSON but is not valid: {error}.") from None


def _files(body: bytes) -> list[bytes]:
    parts = [(part.name, part) for part in split_multipart(body)]
    _refuse_misplaced_options(name for name, _ in parts)
    files = [part.content for name, part in parts if name == "file"]
    if not files:
        raise InvalidRequestError("The multipart body has no part named `file`. Send the image under that name.")
    return files


def _base64(text: object) -> bytes:
    if not isinstance(text, str):
        raise InvalidRequestError("`image` must be a string: the file's bytes in base64.")
    try:
        payload = (text.partition(",")[2] if text.startswith("data:") else text).encode("ascii")
        payload = payload.translate(_URL_SAFE_TO_STANDARD, b" \t\r\n=")
        return pybase64.b64decode(payload + b"=" * (-len(payload) % 4), validate=True)
    except ValueError:
        raise MalformedBodyError(
            "`image` is not valid base64. Send the file's bytes encoded, not its name or address."
        ) from None


def _refuse_misplaced_options(names: Iterable[str]) -> None:
    # An ignored `rotate` would be a wrong answer with no sign of trouble.
    if misplaced := sorted(Options.model_fields.keys() & names):
        raise InvalidRequestError(f"`{misplaced[0]}` is a query option. Put it in the URL, not in the body.")
