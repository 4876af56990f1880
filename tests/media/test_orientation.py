"""A picture is read the way up that a browser shows it, as a file and as a PIL image."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import sync_playwright

from signserve.media.image import decode_still, frame_of_image
from tests.support.drawing import draw_hand, encoded
from tests.support.processes import program

MAX_PIXELS = 10_000
SHORT, LONG = 3, 4
STORED = np.zeros((32, 64, 3), np.uint8)
STORED[:16, :32] = 255
TURNED = np.rot90(STORED, -1)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def table(*tags, order=">"):
    entries = (
        struct.pack(order + ("HHIHxx" if kind == SHORT else "HHII"), tag, kind, 1, value) for tag, kind, value in tags
    )
    return struct.pack(f"{order}H", len(tags)) + b"".join(entries) + bytes(4)


def exif(*tags, order=">"):
    return b"Exif\0\0" + (b"MM\0*\0\0\0\x08" if order == ">" else b"II*\0\x08\0\0\0") + table(*tags, order=order)


TURN, NO_TURN, WIDTH = (0x0112, SHORT, 6), (0x0112, SHORT, 1), (0x0100, SHORT, 64)


def saved(format, pixels=STORED, **options):
    if format == "PNG" and "xmp" in options:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", options.pop("xmp").decode())
    return encoded(Image.fromarray(pixels), format, **options)


def png_with(kind, content, before):
    chunk = struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
    file = saved("PNG")
    start = file.index(before) - 4
    return file[:start] + chunk + file[start:]


def without_turning_box(file):
    """Boxes of an unknown type are passed over, unless they are marked as essential, which the last one is."""
    box = file.index(b"ipma") - 4
    last = box + int.from_bytes(file[box : box + 4]) - 1
    return (file[:last] + bytes([file[last] & 0x7F]) + file[last + 1 :]).replace(b"irot", b"none")


LATE_EXIF = "PNG with EXIF after its pixels"
FILES = {
    "JPEG": (saved("JPEG", exif=exif(TURN)), TURNED),
    "JPEG with little-endian EXIF": (saved("JPEG", exif=exif(TURN, order="<")), TURNED),
    "JPEG with EXIF cut short": (saved("JPEG", exif=exif(TURN, WIDTH)[:-10]), TURNED),
    "JPEG with XMP": (saved("JPEG", xmp=XMP), STORED),
    "JPEG with XMP and other EXIF": (saved("JPEG", xmp=XMP, exif=exif(WIDTH)), STORED),
    "JPEG with a tag of the wrong type": (saved("JPEG", exif=exif((0x0112, LONG, 6))), STORED),
    "JPEG with the tag in the sub-table": (saved("JPEG", exif=exif((0x8769, LONG, 26)) + table(TURN)), TURNED),
    "JPEG with the tag in both tables": (saved("JPEG", exif=exif(NO_TURN, (0x8769, LONG, 38)) + table(TURN)), STORED),
    "PNG": (saved("PNG", exif=exif(TURN)), TURNED),
    "PNG with XMP": (saved("PNG", xmp=XMP), STORED),
    "PNG with EXIF as text": (
        png_with(b"tEXt", b"Raw profile type exif\0\nexif\n32\n" + exif(TURN).hex().encode(), b"IDAT"),
        STORED,
    ),
    LATE_EXIF: (png_with(b"eXIf", exif(TURN)[6:], b"IEND"), STORED),
    "WebP": (saved("WEBP", exif=exif(TURN)), STORED),
    "lossless WebP": (saved("WEBP", exif=exif(TURN), lossless=True), STORED),
    "WebP with XMP": (saved("WEBP", xmp=XMP), STORED),
    "AVIF": (saved("AVIF", exif=exif(TURN)), TURNED),
    "AVIF with XMP": (saved("AVIF", xmp=XMP), STORED),
    "AVIF with EXIF alone": (without_turning_box(saved("AVIF", exif=exif(WIDTH, TURN))), STORED),
}


def same(pixels, expected):
    return np.array_equal(pixels > 127, expected > 127)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF data")
@pytest.mark.parametrize("name", FILES)
def test_a_file_and_its_pil_image_are_read_as_shown(name):
    file, shown = FILES[name]
    assert same(decode_still(file, MAX_PIXELS).pixels, shown)
    image = Image.open(io.BytesIO(file))
    for _ in range(2):
        assert same(frame_of_image(image, MAX_PIXELS).pixels, shown)
    # Once its caller has loaded a PNG, Pillow no longer knows where the EXIF was.
    if name != LATE_EXIF:
        assert same(frame_of_image(Image.open(io.BytesIO(file)).convert("RGB"), MAX_PIXELS).pixels, shown)


def test_chromium_shows_them_so(tmp_path):
    for number, (file, _) in enumerate(FILES.values()):
        (tmp_path / str(number)).write_bytes(file)
    images = (f'<img src="{n}" style="position: absolute; left: {64 * n}px; top: 0">' for n in range(len(FILES)))
    (tmp_path / "page.html").write_text('<body style="background: black">' + "".join(images))
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program("chromium"), args=flags) as browser,
    ):
        page = browser.new_page(viewport={"width": 64 * len(FILES), "height": 64})
        page.goto((tmp_path / "page.html").as_uri())
        screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    for (name, (_, shown)), tile in zip(FILES.items(), np.hsplit(screen, len(FILES)), strict=True):
        assert same(tile[: shown.shape[0], : shown.shape[1]], shown), name


def test_a_pil_image_of_a_tiff_is_turned_once():
    assert same(frame_of_image(Image.open(io.BytesIO(saved("TIFF", exif=exif(TURN)))), MAX_PIXELS).pixels, TURNED)


@pytest.mark.parametrize(("format", "tags"), [("JPEG", {"xmp": XMP}), ("WEBP", {"exif": exif(TURN)})])
def test_a_tag_that_browsers_ignore_changes_no_answer(recognizer, format, tags):
    hand = np.asarray(draw_hand("L"))
    clean, file = recognizer.predict(saved(format, hand)), saved(format, hand, **tags)
    assert clean.label == "L"
    for given in (file, Image.open(io.BytesIO(file))):
        assert recognizer.predict(given).predictions == clean.predictions
