"""Finds the orientation in which a browser shows a still picture.

The sender judged the picture by what was on the screen, so a tag that Chromium ignores is ignored here too.
Pillow's `getexif` is more generous: it also reads XMP, PNG text chunks and tags of the wrong type.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image, TiffTags

from signserve.media.frame import Orientation

# By EXIF orientation.
_UPRIGHTING = {
    1: Orientation(),
    2: Orientation(flipped_across=True),
    3: Orientation(flipped_across=True, flipped_down=True),
    4: Orientation(flipped_down=True),
    5: Orientation(transposed=True),
    6: Orientation(transposed=True, flipped_across=True),
    7: Orientation(transposed=True, flipped_across=True, flipped_down=True),
    8: Orientation(transposed=True, flipped_down=True),
}
_PREFIX = b"Exif\0\0"
_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
# Only Pillow's WebP reader gives both. They outlast `convert` and `copy`, which drop an image's `format`.
_WEBP_KEYS = {"loop", "background"}
_LATE_EXIF_KEY = "signserve.exif_follows_pixels"


def load_with_orientation(image: Image.Image) -> Orientation:
    """Load an image's pixels, and return the turn and flip with which a browser shows them."""
    had_exif = "exif" in image.info
    image.load()
    if "exif" in image.info and not had_exif:
        # Browsers ignore EXIF that follows a PNG's pixels. Once it is loaded, only this note tells where it was.
        image.info[_LATE_EXIF_KEY] = True
    if "exif" in image.info and _LATE_EXIF_KEY not in image.info and not image.info.keys() >= _WEBP_KEYS:
        # Viewers show a picture with broken EXIF as it is stored.
        with suppress(Exception):
            return next((_UPRIGHTING[each] for each in _tagged(image) if each in _UPRIGHTING), Orientation())
    return Orientation()


def _tagged(image: Image.Image) -> Iterator[int]:
    """Yield the orientations that an image is tagged with, in the order that a browser considers them."""
    # HEIF and AVIF are turned by their container alone. libheif has done so, and Pillow passes AVIF's on as EXIF.
    if image.format == "AVIF":
        (exif := Image.Exif()).load(image.info["exif"])
        yield exif.get(ExifTags.Base.Orientation, 1)
    elif image.format != "HEIF":
        tiff = image.info["exif"].removeprefix(_PREFIX)
        order = _BYTE_ORDERS[tiff[:2]]
        yield from _tagged_in_table(tiff, order, struct.unpack_from(f"{order}4xI", tiff)[0], is_root=True)


def _tagged_in_table(tiff: bytes, order: str, start: int, *, is_root: bool) -> Iterator[int]:
    entry = struct.Struct(f"{order}HHI4s")
    # Entry by entry, since browsers read the tags that are there in a table that is cut short.
    with suppress(struct.error):
        (entries,) = struct.unpack_from(f"{order}H", tiff, start)
        for index in range(entries):
            tag, kind, count, value = entry.unpack_from(tiff, start + struct.calcsize("H") + index * entry.size)
            if (tag, kind, count) == (ExifTags.Base.Orientation, TiffTags.SHORT, 1):
                yield struct.unpack_from(f"{order}H", value)[0]
            elif is_root and (tag, kind, count) == (ExifTags.IFD.Exif, TiffTags.LONG, 1):
                yield from _tagged_in_table(tiff, order, struct.unpack(f"{order}I", value)[0], is_root=False)
                # Following every such pointer would take time that grows with the square of the table's length.
                is_root = False
