"""Parses JSON, within limits that keep one body from stalling other requests.

The parser holds the interpreter's lock throughout. Strings cost it little, but each value outside them becomes an
object, so a long text is measured first, a piece at a time.
"""

import codecs
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from signserve.errors import MalformedBodyError, TooLargeError

_MAX_VALUES = 200_000
# Enough for that many values, indented.
_MAX_BYTES_OUTSIDE_STRINGS = 8_000_000
_PIECE_BYTES = 1 << 18


def parse_json(text: bytes | str) -> Any:
    """Return the value of a JSON text, or raise if it is malformed or over a limit."""
    data = text.encode() if isinstance(text, str) else text.removeprefix(codecs.BOM_UTF8)
    if len(data) > _MAX_VALUES:
        _check_size(data)
    try:
        return from_json(data, cache_strings="keys")
    except ValueError as error:
        raise MalformedBodyError(f"The JSON is not valid: {error}.") from None


def _check_size(data: bytes) -> None:
    values = size = 0
    for structure in _outside_strings(data):
        # Each value but the outermost follows one of these.
        values += sum(map(structure.count, b",[{"))
        size += len(structure)
        if values > _MAX_VALUES:
            raise TooLargeError(f"The JSON is over the limit of {_MAX_VALUES:,} values.")
        if size > _MAX_BYTES_OUTSIDE_STRINGS:
            raise TooLargeError(f"The JSON is over the limit of {_MAX_BYTES_OUTSIDE_STRINGS:,} bytes outside strings.")


def _outside_strings(data: bytes) -> Iterator[bytes]:
    """Yield the text piece by piece, with each string cut down to one quotation mark."""
    in_string, open_escape = 0, b""
    for start in range(0, len(data), _PIECE_BYTES):
        piece = open_escape + data[start : start + _PIECE_BYTES]
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        open_escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"') if b'"' in piece else [piece]
        yield b'"'.join(parts[in_string::2])
        in_string = (in_string + len(parts) - 1) % 2
