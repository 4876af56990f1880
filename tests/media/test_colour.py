"""A clip has the same colours whichever matrix it was saved with."""

import io

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from signserve import SignserveError
from signserve.media.colour import rgb_pixels
from signserve.media.video import open_video
from signserve.settings import Settings
from tests.support.filming import frame, video

SDR, PQ, HLG = 14, 16, 18
COLOURS = np.array([(224, 172, 140), (90, 56, 40), (200, 60, 70), (60, 200, 70), (60, 70, 200), (0, 0, 0), (255,) * 3])
PATCH = 16
PATCHES = COLOURS[None].repeat(PATCH, 0).repeat(PATCH, 1)
LIGHT = np.geomspace(1e-12, 1, 20_000)
# The signal for each level of light, from BT.2020 and BT.2100. Reading these backwards gives the inverses.
CURVES = {
    SDR: np.where(LIGHT < 0.018, 4.5 * LIGHT, 1.099 * LIGHT**0.45 - 0.099),
    PQ: ((0.8359375 + 18.8515625 * LIGHT**0.1593017578125) / (1 + 18.6875 * LIGHT**0.1593017578125)) ** 78.84375,
    HLG: np.where(LIGHT < 1 / 12, (3 * LIGHT) ** 0.5, 0.178833 * np.log(abs(12 * LIGHT - 0.284669)) + 0.559911),
}


def mixed(rgb, weights, transfer):
    """The signal for a mixture of linear light."""
    return np.interp(np.interp(rgb, CURVES[transfer], LIGHT) @ weights, LIGHT, CURVES[transfer])


def ycgco(rgb, _transfer):
    return rgb @ np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]).T / 4


def constant_luminance(rgb, transfer):
    luma = mixed(rgb, [0.2627, 0.6780, 0.0593], transfer)
    blue, red = rgb[..., 2] - luma, rgb[..., 0] - luma
    return np.dstack([luma, blue / np.where(blue < 0, 1.9404, 1.5816), red / np.where(red < 0, 1.7184, 0.9936)])


def ictcp(rgb, transfer):
    lms = mixed(rgb, np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]).T / 4096, transfer)
    chroma = {PQ: [[6610, -13613, 7003], [17933, -17390, -543]], HLG: [[3625, -7465, 3840], [9500, -9212, -288]]}
    return lms @ np.array([[2048, 2048, 0], *chroma[transfer]]).T / 4096


def clip(pixels, convert, transfer, format="yuv420p10le", full_range=False, count=2):
    scale, offset = ((255, 255, 255), (0, 128, 128)) if full_range else ((219, 224, 224), (16, 128, 128))
    levels = np.rint(256 * (convert(pixels / 255, transfer) * scale + offset)).astype(np.uint16)
    picture = av.VideoFrame.from_ndarray(levels, "yuv444p16le").reformat(format=format)
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "qp": "1"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = picture.width, picture.height, format
        encoder.colorspace = {ycgco: 8, constant_luminance: 10, ictcp: 14}[convert]
        encoder.color_trc, encoder.color_range = transfer, 2 if full_range else 1
        for picture.pts in range(count):
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return buffer.getvalue()


def pixels_of(content):
    return [each.frame.pixels for each in open_video(content, Settings()).frames(10)]


@pytest.mark.parametrize(
    ("convert", "transfer", "how"),
    [
        (ycgco, SDR, {"format": "yuv420p"}),
        (ycgco, SDR, {"format": "yuv444p", "full_range": True}),
        (constant_luminance, SDR, {}),
        (ictcp, PQ, {}),
        (ictcp, HLG, {}),
    ],
)
def test_colours_are_those_that_were_saved(convert, transfer, how):
    # Saturated colours come back poorly from the steep foot of PQ's curve, whatever reads them.
    expected = PATCHES if transfer != PQ else PATCHES // 4 + 96
    _, pixels = pixels_of(clip(expected, convert, transfer, **how))
    centres = np.s_[PATCH // 2, PATCH // 2 :: PATCH]
    assert np.abs(pixels[centres] - expected[centres]).max() <= 3


def test_a_sign_is_read_from_such_a_clip(recognizer):
    assert recognizer.predict(clip(frame("L"), ycgco, SDR, "yuv420p", count=5)).text == "L"


def test_a_matrix_that_cannot_be_read_is_named():
    with pytest.raises(SignserveError, match="SMPTE ST 2085 colour matrix") as raised:
        pixels_of(video([PATCHES.astype(np.uint8)] * 2, encoding={"colorspace": "11"}))
    assert raised.value.status == 415


def test_a_reserved_matrix_is_read_as_an_unspecified_one():
    picture = av.VideoFrame.from_ndarray(PATCHES.astype(np.uint8), "rgb24").reformat(format="yuv420p")
    converted = []
    for picture.colorspace in (2, 3):
        converted.append(rgb_pixels(picture, picture.width, picture.height, VideoReformatter()))
    assert np.array_equal(*converted)
