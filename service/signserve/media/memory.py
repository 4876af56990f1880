"""Bounds the memory that decoders take at once, which a file's size says little about."""

import math
import threading
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from signserve.media.formats import components_in_first_scan
from signserve.media.heap import trim_heap

# Decoding that takes no more than this never waits. The number of threads bounds its total.
ORDINARY_BYTES = 40_000_000
# Decoders also keep a few whole rows, and a pointer to each row. In a sliver those outweigh the pixels.
_MARGIN = 4


class DecodeBudget:
    """Makes threads take turns, in order of arrival, once their decoders would take over `limit` bytes together."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._reserved = 0
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Wait for room for `size` bytes, and hold it for the block. What is over the whole limit runs alone."""
        if size <= ORDINARY_BYTES:
            yield
            return
        size = min(size, self._limit)
        self._acquire(size)
        try:
            yield
        except Exception as error:
            _clear_frames(error)
            raise
        finally:
            # The next thread may have another heap, and could not reuse what this one has freed.
            if size > self._limit / 4:
                trim_heap()
            with self._changed:
                self._reserved -= size
                self._changed.notify_all()

    def _acquire(self, size: int) -> None:
        with self._changed:
            self._waiting.append(ticket := object())
            try:
                self._changed.wait_for(lambda: self._waiting[0] is ticket and self._reserved + size <= self._limit)
                self._reserved += size
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()


def picture_bytes(image: Image.Image, data: bytes, width: int, height: int) -> int:
    """Return the most memory that decoding an opened file takes. The figures for a pixel are measured peaks."""
    pixels, has_alpha = (width + _MARGIN) * (height + _MARGIN), image.mode == "RGBA"
    if isinstance(image, JpegImageFile):
        return 4 * image.width * image.height + math.ceil(_coefficient_bytes(image, data) * pixels)
    match image.format:
        case "WEBP":
            # An animation of one frame. A still is not opened by Pillow.
            per_pixel = 14
        case "AVIF":
            # Its depth and its chroma are not known until it is decoded.
            per_pixel = 17 if has_alpha else 14
        case "HEIF" if image.info["bit_depth"] > 8:
            per_pixel = 21 if has_alpha else 16
        case "HEIF":
            per_pixel = 14 if has_alpha else 8 if image.info.get("chroma") == 420 else 11
        case _:
            per_pixel = 4
    # Most decoders copy the file.
    return per_pixel * pixels + 2 * len(data)


def still_webp_bytes(data: bytes, width: int, height: int, has_alpha: bool) -> int:
    """Return the most memory that decoding a still WebP takes."""
    return (9 if has_alpha else 7) * (width + _MARGIN) * (height + _MARGIN) + 2 * len(data)


def _coefficient_bytes(jpeg: JpegImageFile, data: bytes) -> float:
    """Return the bytes a pixel that libjpeg keeps between scans, whatever size it decodes to."""
    if not jpeg.info.get("progressive") and components_in_first_scan(data) == len(jpeg.layer):
        return 0
    samples = [across * down for _, across, down, _ in jpeg.layer]
    return 2 * sum(samples) / max(samples)


def _clear_frames(error: BaseException | None) -> None:
    """Free the local variables in an error's tracebacks, which would keep the pixels for as long as the error lives."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


# For the whole process, whose memory it is. They are apart so that no picture waits for a clip to end.
PICTURE_BUDGET, VIDEO_BUDGET = DecodeBudget(500_000_000), DecodeBudget(700_000_000)
