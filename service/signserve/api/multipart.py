"""Splits a multipart body in memory. Starlette's reader would spool uploads to disk."""

from dataclasses import dataclass, field

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from signserve.errors import MalformedBodyError, TooLargeError


@dataclass
class Part:
    headers: bytearray = field(default_factory=bytearray)
    chunks: list[bytes] = field(default_factory=list)

    @property
    def name(self) -> str:
        for line in bytes(self.headers).splitlines():
            header, _, value = line.partition(b":")
            if header.lower() == b"content-disposition":
                return parse_options_header(value)[1].get(b"name", b"").decode(errors="replace")
        return ""

    @property
    def content(self) -> bytes:
        return b"".join(self.chunks)


_MOST_PARTS = 1000


def split_multipart(body: bytes) -> list[Part]:
    """The boundary is read from the first line: clients that set Content-Type by hand leave it out."""
    boundary = body[:256].lstrip().partition(b"\r\n")[0].removeprefix(b"--")
    parts: list[Part] = []
    endings: list[None] = []

    def begin_part() -> None:
        if len(parts) == _MOST_PARTS:
            raise TooLargeError(f"The body is over the limit of {_MOST_PARTS} multipart fields.")
        parts.append(Part())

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
    return parts
