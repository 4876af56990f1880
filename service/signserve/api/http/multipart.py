"""Splits a multipart body in memory. Starlette's reader would spool uploads to disk."""

from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from signserve.errors import MalformedBodyError, TooLargeError

_MAX_FILES, _MAX_OTHER_FIELDS = 1000, 100
_MAX_BOUNDARY_BYTES = 256


class _Part(NamedTuple):
    headers: bytearray
    chunks: list[bytes]


def split_multipart(body: bytes) -> dict[str, list[bytes]]:
    """Return the contents of the parts with each name, in order."""
    # Clients that set Content-Type by hand leave the boundary out of it, so it is read from the first line.
    boundary = body[:_MAX_BOUNDARY_BYTES].lstrip().partition(b"\r\n")[0].removeprefix(b"--")
    parts: list[_Part] = []
    endings: list[None] = []

    def begin_part() -> None:
        if len(parts) == _MAX_FILES + _MAX_OTHER_FIELDS:
            raise _too_many_parts()
        parts.append(_Part(bytearray(), []))

    try:
        MultipartParser(
            boundary,
            {
                "on_part_begin": begin_part,
                "on_header_field": lambda data, start, end: parts[-1].headers.extend(data[start:end] + b":"),
                "on_header_value": lambda data, start, end: parts[-1].headers.extend(data[start:end] + b"\n"),
                "on_part_data": lambda data, start, end: parts[-1].chunks.append(data[start:end]),
                "on_end": lambda: endings.append(None),
            },
        ).write(body)
    except FormParserError as error:
        raise MalformedBodyError(f"The multipart body is malformed: {error}.") from None
    if not endings:
        raise MalformedBodyError("The multipart body is cut off: it has no closing boundary.")
    fields: dict[str, list[bytes]] = {}
    for headers, chunks in parts:
        fields.setdefault(_name_in(bytes(headers)), []).append(b"".join(chunks))
    if len(fields.get("file", ())) > _MAX_FILES:
        raise _too_many_parts()
    return fields


def _too_many_parts() -> TooLargeError:
    return TooLargeError(
        f"The body is over the limit of {_MAX_FILES:,} multipart `file` parts and {_MAX_OTHER_FIELDS} other fields."
    )


def _name_in(headers: bytes) -> str:
    for line in headers.splitlines():
        header, _, value = line.partition(b":")
        if header.lower() == b"content-disposition":
            return parse_options_header(value)[1].get(b"name", b"").decode(errors="replace")
    return ""
