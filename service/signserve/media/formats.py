"""Tells a file's format from its first bytes, so that a refusal can name the cause."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from signserve.errors import EmptyBodyError, UnsupportedMediaError

_IMAGES = "JPEG, PNG, WebP, HEIC, AVIF, BMP or GIF"
CLIPS = "MP4, MOV, WebM, AVI or GIF"

# Pillow's names, then FFmpeg's. AVIF comes before HEIF because either may give `mif1` as its major
# brand, and both before `mov`, which would open them as clips of one frame.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "mov": rb"....(?:ftyp|moov|mdat)|\0...(?:wide|free|skip)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI ",
}
# No signature is longer than this.
SIGNATURE_BYTES = 64
VIDEO_FORMATS = ("mov", "matroska", "avi")
_AVIF_SEQUENCE = re.compile(rb"....ftyp(?:....){0,8}avis", re.DOTALL)
_WEBP_HEADER = re.compile(
    rb"RIFF....WEBPVP8(?: .{10}(?P<lossy>.{4})|L.{5}(?P<lossless>.{4})|X.{4}(?P<flags>.)...(?P<canvas>.{6}))", re.DOTALL
)
_WEBP_ANIMATION, _WEBP_ALPHA = 0x02, 0x10
# An extension, a frame, or the end.
_GIF_BLOCK = re.compile(rb"[!,;]")
_JPEG_SEGMENT = re.compile(rb"\xff(?P<marker>[\xc0-\xcf\xda-\xfe])(?P<length>..)", re.DOTALL)
_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()), re.DOTALL
)


def is_photo(data: bytes) -> bool:
    """Return whether the first bytes are those of an image format that is never read as a clip."""
    match = _PATTERN.match(data)
    return bool(match and match.lastgroup not in (*VIDEO_FORMATS, "GIF") and not is_avif_sequence(data))


def is_avif_sequence(data: bytes) -> bool:
    """Return whether the first bytes are those of an AVIF file that declares a sequence of pictures."""
    return bool(_AVIF_SEQUENCE.match(data))


def still_webp_header(data: bytes) -> tuple[int, int, bool] | None:
    """Return a still WebP's width and height, and whether it may have alpha. Any other file gives None.

    Pillow reserves two canvases of the declared size as it opens the file, before there may be room for them.
    """
    if not (match := _WEBP_HEADER.match(data)):
        return None
    if lossy := match["lossy"]:
        width, height = struct.unpack("<2H", lossy)
        return width & 0x3FFF, height & 0x3FFF, False
    if lossless := match["lossless"]:
        bits = int.from_bytes(lossless, "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, True
    flags, bits = match["flags"][0], int.from_bytes(match["canvas"], "little")
    return None if flags & _WEBP_ANIMATION else ((bits & 0xFFFFFF) + 1, (bits >> 24) + 1, bool(flags & _WEBP_ALPHA))


def gif_frame_sizes(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the size of the canvas that each frame of a GIF needs, as far as the file goes.

    Pillow may fill a canvas of the declared size as it opens the file, before that size could be checked.
    """

    def after_palette(flags_at: int, start: int) -> int:
        return start + (3 << (data[flags_at] & 7) + 1 if data[flags_at] & 0x80 else 0)

    with suppress(IndexError, struct.error):
        screen_width, screen_height = struct.unpack_from("<6x2H", data)
        at = after_palette(10, 13)
        while (block := _GIF_BLOCK.search(data, at)) and block[0] != b";":
            at = block.end()
            if block[0] == b",":
                left, top, width, height = struct.unpack_from("<4H", data, at)
                yield max(screen_width, left + width), max(screen_height, top + height)
                at = after_palette(at + 8, at + 9)
            # One byte, and then pieces that each start with their length.
            at += 1
            while data[at]:
                at += 1 + data[at]


def components_in_first_scan(jpeg: bytes) -> int:
    """Return how many colour components a JPEG's first scan holds, or 0 if its headers are irregular."""
    at = 2
    while segment := _JPEG_SEGMENT.match(jpeg, at):
        if segment["marker"] == b"\xda":
            return int.from_bytes(jpeg[segment.end() : segment.end() + 1])
        at = segment.start("length") + int.from_bytes(segment["length"])
    return 0


def file_format(data: bytes) -> str:
    """Return the name of a file's format, or raise if the file is empty or in no known format."""
    if not data:
        raise EmptyBodyError(f"The file is empty. Send an image ({_IMAGES}) or a clip ({CLIPS}).")
    match = _PATTERN.match(data)
    if not match or not match.lastgroup:
        raise UnsupportedMediaError(
            f"These bytes are in no known format. Send an image ({_IMAGES}) or a clip ({CLIPS})."
        )
    return match.lastgroup
