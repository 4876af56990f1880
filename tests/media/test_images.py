"""A picture, however it was saved, gives the clean picture's answer."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.support.answers import answer, assert_problem, assert_same_sign
from tests.support.drawing import WALL, draw_hand, encoded
from tests.support.processes import logged

pillow_heif.register_heif_opener()

# Off centre, so that any wrong turn or flip moves the box.
HAND = draw_hand("L", wrist=(0.35, 0.85))
# How a camera stores an upright scene under each EXIF orientation.
STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def oriented(image, orientation, format, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(Image.fromarray(STORED[orientation](np.asarray(image))), format, exif=exif.tobytes(), **options)


def cut_out():
    """Clear where the wall was, with noise under the clear pixels."""
    pixels = np.array(HAND.convert("RGBA"))
    wall = (pixels[..., :3] == WALL).all(axis=2)
    pixels[wall] = np.random.default_rng(0).integers(0, 256, (wall.sum(), 4)) * (1, 1, 1, 0)
    return Image.fromarray(pixels)


def deep_heic():
    pillow_heif.encode("RGB;16", HAND.size, (np.uint16(257) * HAND).tobytes(), buffer := io.BytesIO())
    return buffer.getvalue()


def png(width, height, depth, rows):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


FORMS = {
    "baseline JPEG": lambda: encoded(HAND),
    "progressive JPEG": lambda: encoded(HAND, progressive=True),
    "CMYK JPEG": lambda: encoded(HAND.convert("CMYK")),
    "multi-picture JPEG": lambda: encoded(HAND, "MPO", save_all=True, append_images=[draw_hand("B")]),
    "motion photo": lambda: encoded(HAND) + b"\0\0\0\x18ftypmp42" + bytes(5000),
    "webcam JPEG with stray bytes": lambda: encoded(HAND)[:-2] + b"stray" * 20 + b"\xff\xd9",
    "EXIF of noise": lambda: encoded(HAND, exif=b"Exif\0\0" + np.random.default_rng(0).bytes(200)),
    "EXIF cut short": lambda: encoded(HAND, exif=b"Exif\0\0MM\0*\0\0\0\x08\0\x09\x01\x12\0"),
    "PNG with EXIF of noise": lambda: encoded(HAND, "PNG", exif=b"Exif\0\0nonsense"),
    "orientation 0": lambda: oriented(HAND, 1, "JPEG").replace(
        b"\x01\x12\0\x03\0\0\0\x01\0\x01", b"\x01\x12\0\x03\0\0\0\x01\0\0"
    ),
    "HEIC": lambda: encoded(HAND, "HEIF"),
    "10-bit HEIC": deep_heic,
    "AVIF": lambda: encoded(HAND, "AVIF", speed=10),
    "WebP": lambda: encoded(HAND, "WEBP"),
    "WebP with alpha": lambda: encoded(cut_out(), "WEBP", exact=True),
    "canvas PNG": lambda: encoded(HAND.convert("RGBA"), "PNG"),
    "cut-out PNG": lambda: encoded(cut_out(), "PNG"),
    "palette PNG": lambda: encoded(HAND.quantize(), "PNG"),
    "palette PNG with alpha": lambda: encoded(HAND.quantize(), "PNG", transparency=HAND.quantize().getpixel((0, 0))),
    "16-bit colour PNG": lambda: png(640, 480, 16, (np.uint16(257) * HAND).astype(">u2")),
    "BMP": lambda: encoded(HAND, "BMP"),
    "GIF": lambda: encoded(HAND, "GIF"),
}


@pytest.fixture(scope="module")
def clean(predict):
    result = predict(encoded(HAND, "PNG"))
    assert result["label"] == "L"
    return result


@pytest.mark.parametrize("form", FORMS)
def test_every_form(server, predict, clean, form):
    result = predict(files={"file": ("photo.jpg", FORMS[form](), "image/jpeg")})
    assert_same_sign(result, clean)
    assert result["media"] == clean["media"]
    # A decoder's own warning would be a line that is not JSON.
    assert logged(server)


def test_every_depth_of_grey(predict):
    grey = HAND.convert("L")
    clean = predict(encoded(grey.convert("RGB"), "PNG"))
    assert clean["hands"]
    for image in (grey, grey.convert("LA"), Image.fromarray(np.uint16(257) * grey)):
        assert answer(predict(encoded(image, "PNG"))) == answer(clean)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "HEIF", "AVIF"])
def test_every_orientation(predict, clean, format, orientation):
    result = predict(oriented(HAND, orientation, format, speed=10))
    assert_same_sign(result, clean)
    assert result["media"] == clean["media"]


def test_orientation_survives_damage_elsewhere_in_the_exif(predict, clean):
    orientation = struct.pack(">HHIHH", 0x0112, 3, 1, 6, 0)
    pointing_nowhere = struct.pack(">HHII", 0x8769, 4, 1, 0xFFFFFF)
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x05" + orientation + pointing_nowhere
    assert_same_sign(predict(encoded(HAND.rotate(90, expand=True), exif=exif)), clean)


@pytest.mark.parametrize(
    ("size", "format", "options"),
    [
        ((4032, 3024), "JPEG", {}),
        ((4032, 3024), "HEIF", {"thumbnails": [320], "enc_params": {"preset": "ultrafast"}}),
        ((4032, 3024), "PNG", {"compress_level": 1}),
        ((8160, 6120), "JPEG", {}),
        ((8160, 6120), "AVIF", {"speed": 10}),
        ((8160, 6120), "JPEG", {"progressive": True}),
    ],
)
def test_full_size_photos(predict, clean, size, format, options):
    result = predict(oriented(HAND.resize(size, Image.Resampling.BILINEAR), 6, format, **options))
    assert_same_sign(result, clean)
    assert (result["media"]["width"], result["media"]["height"]) == size


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (9000, 2)])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_slivers_have_no_hand(predict, size, format):
    assert predict(encoded(Image.new("RGB", size), format))["status"] == "no_hand"


@pytest.mark.parametrize("kept", [0.03, 0.5, 0.9])
@pytest.mark.parametrize(
    "form", ["baseline JPEG", "progressive JPEG", "CMYK JPEG", "canvas PNG", "WebP", "HEIC", "AVIF", "BMP", "GIF"]
)
def test_a_cut_off_file_is_refused(server, form, kept):
    whole = FORMS[form]()
    response = server.post("/v1/predict", content=whole[: int(len(whole) * kept)])
    assert_problem(response, 400, "unreadable_media", "cut off")


@pytest.mark.parametrize(
    ("body", "status", "code", "word"),
    [
        (b"", 400, "empty_body", "empty"),
        (b"photo.jpg", 415, "unsupported_media", "no known format"),
        (b"%PDF-1.7", 415, "unsupported_media", "JPEG"),
        (b"\0\0\0\x18ftypmp42" + bytes(50), 400, "unreadable_media", "clip"),
        (
            encoded(HAND, "WEBP", save_all=True, append_images=[ImageOps.flip(HAND)]),
            415,
            "unsupported_media",
            "animated",
        ),
        (png(10_000, 10_000, 8, []), 413, "too_large", "--max-pixels"),
        (png(60_000, 60_000, 8, []), 413, "too_large", "--max-pixels"),
    ],
    ids=["empty", "a name", "PDF", "MP4", "animation", "100 megapixels", "3,600 megapixels"],
)
def test_what_is_not_a_picture_is_named(server, body, status, code, word):
    assert_problem(server.post("/v1/predict", content=body), status, code, word)


SMALL_FILES = [oriented(HAND.reduce(8), 6, format) for format in ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF")]
SMALL_FILES.append(encoded(HAND.reduce(8), "BMP"))


@given(file=st.sampled_from(SMALL_FILES), changes=st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=6))
def test_damage_is_never_a_server_error(server, file, changes):
    damaged = bytes(changes.get(index, byte) for index, byte in enumerate(file))
    assert server.post("/v1/predict", content=damaged).status_code in (200, 400, 413, 415)
    assert logged(server)
