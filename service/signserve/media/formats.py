"""Tells a file's format from its first bytes, so that a refusal can name the cause."""

import re

from signserve.errors import EmptyBodyError, UnsupportedMediaError

READABLE = "JPEG, PNG, WebP, HEIC, AVIF, BMP or GIF"

# Pillow's names. AVIF comes before HEIF because either may give `mif1` as its major brand.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "video": rb"....(?:ftyp|moov|mdat)|\x1a\x45\xdf\xa3|RIFF....AVI ",
}
_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()), re.DOTALL
)


def refuse_clip(what: str) -> UnsupportedMediaError:
    return UnsupportedMediaError(f"{what} is a clip, and only still images are read. Send one frame.")


def image_format(data: bytes) -> str:
    if not data:
        raise EmptyBodyError(f"The image is empty. Send a {READABLE} file.")
    match = _PATTERN.match(data)
    if not match or not match.lastgroup:
        raise UnsupportedMediaError(f"These bytes are not an image in a known format. Send {READABLE}.")
    if match.lastgroup == "video":
        raise refuse_clip("A video file")
    return match.lastgroup
