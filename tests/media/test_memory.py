"""Decoding keeps to the memory that was reserved for it, and the cheaper ways give the same pixels."""

import io
import multiprocessing
import os
import struct
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from signserve.errors import TooLargeError
from signserve.media.heap import trim_heap
from signserve.media.image import CostlyPictureError, decode_file, is_clip_file
from tests.support.drawing import draw_hand, encoded
from tests.support.processes import memory_mb

MAX_PIXELS = 80_000_000
LARGE = draw_hand("L").resize((2999, 2001))
CLEAR = Image.merge("RGBA", [*LARGE.split(), LARGE.convert("L")])
FILES = {
    "progressive JPEG": lambda: encoded(LARGE.convert("CMYK"), progressive=True),
    "PNG": lambda: encoded(CLEAR, "PNG", compress_level=1),
    "sliver of PNG": lambda: encoded(Image.new("RGB", (1, 3_000_000)), "PNG", compress_level=1),
    "WebP": lambda: encoded(LARGE, "WEBP", method=0),
    "WebP with alpha": lambda: encoded(CLEAR, "WEBP", method=0),
    "AVIF": lambda: encoded(CLEAR, "AVIF", speed=10, subsampling="4:4:4"),
    "HEIC": lambda: encoded(LARGE, "HEIF", enc_params={"preset": "ultrafast"}),
    "BMP": lambda: encoded(LARGE, "BMP"),
    "GIF": lambda: encoded(LARGE.convert("P", dither=Image.Dither.NONE), "GIF", transparency=0),
}


def _peak_mb(file, at_once):
    def decode(_):
        with suppress(TooLargeError):
            return is_clip_file(file) or decode_file(file, MAX_PIXELS)

    trim_heap()
    Path("/proc/self/clear_refs").write_text("5")
    before = memory_mb(os.getpid())
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(decode, range(at_once)))
    return memory_mb(os.getpid(), "VmHWM") - before


@pytest.fixture(scope="module")
def peak_mb():
    """Measured in a process that does nothing else."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda file, at_once=1: pool.submit(_peak_mb, file, at_once).result()


@pytest.mark.parametrize("name", FILES)
def test_a_format_is_charged_what_it_takes(peak_mb, name):
    file = FILES[name]()
    # The rest is the result, and the decoder's own code and tables.
    with pytest.raises(CostlyPictureError):
        decode_file(file, MAX_PIXELS, max_bytes=1e6 * (peak_mb(file) - 20))


def test_large_pictures_take_turns(peak_mb):
    assert peak_mb(encoded(Image.new("RGB", (8000, 8000)), "PNG", compress_level=1), at_once=3) < 400


def test_a_tiny_gif_that_declares_a_huge_frame_takes_nothing(peak_mb):
    screen = b"GIF89a" + struct.pack("<2H3B", 1, 1, 0x80, 0, 0) + bytes(6)
    cleared_frame = b"!\xf9\4\x08\0\0\0\0," + struct.pack("<4HB", 0, 0, 13_000, 13_000, 0) + b"\2\2\x44\1\0"
    assert peak_mb(screen + cleared_frame + b";") < 20


@pytest.mark.parametrize("name", ["PNG", "WebP", "WebP with alpha", "GIF"])
def test_decoding_by_tiles_changes_no_pixel(name):
    file = FILES[name]()
    layer, expected = Image.open(io.BytesIO(file)).convert("RGBA"), Image.new("RGB", LARGE.size, "white")
    expected.paste(layer, mask=layer)
    assert np.array_equal(decode_file(file, MAX_PIXELS).pixels, expected.reduce(3))


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {}), ("RGB", {"lossless": True}), ("RGBA", {}), ("RGB", {"xmp": b"<x/>"})]
)
def test_a_webp_is_sized_from_its_header_alone(mode, options, monkeypatch):
    content = encoded(Image.new(mode, (301, 47)), "WEBP", **options)
    monkeypatch.delattr(Image, "open")
    assert decode_file(content, 301 * 47).pixels.shape == (47, 301, 3)
    with pytest.raises(TooLargeError, match="301×47"):
        decode_file(content, 301 * 47 - 1)
