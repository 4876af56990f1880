"""Tells a file's format from its first bytes, so that a refusal can name the cause."""

import re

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
