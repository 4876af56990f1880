"""A clip is read from its main track, upright in every frame, also when it is an animated AVIF."""

import io

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image

from signserve import SignserveError
from signserve.media.formats import SIGNATURE_BYTES
from signserve.media.image import is_clip_file
from signserve.media.video import open_video
from signserve.settings import Settings
from tests.support.drawing import encoded
from tests.support.filming import frame, video

CORNER = np.zeros((32, 64, 3), np.uint8)
CORNER[:16, :32] = 255


def read(content, rate=10):
    return list(open_video(content, Settings()).frames(rate))


def all_show(timed_frames, expected):
    return all(np.array_equal(each.frame.pixels > 127, expected > 127) for each in timed_frames)


def with_tracks(format, *tracks):
    """Each track is its width, its number of frames and whether it is the default."""
    with av.open(buffer := io.BytesIO(), "w", format) as container:
        streams = [container.add_stream("mpeg4", 10) for _ in tracks]
        for stream, (width, _, is_default) in zip(streams, tracks, strict=True):
            stream.codec_context.width, stream.codec_context.height = width, 32
            stream.disposition = Disposition.default if is_default else Disposition(0)
        for stream, (width, count, _) in zip(streams, tracks, strict=True):
            for _ in range(count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, width, 3), np.uint8), "rgb24")))
            container.mux(stream.encode())
    return buffer.getvalue()


MAIN = (64, 10, True)


@pytest.mark.parametrize(
    ("format", "tracks"),
    [
        *(
            pytest.param(format, tracks, id=f"{format}, {name}")
            for format in ("mp4", "matroska")
            for name, tracks in {
                "the default second": [(128, 10, False), MAIN],
                "the default first": [MAIN, (128, 10, False)],
                "a preview that is a default too": [(32, 10, True), MAIN],
                "a still as the default": [(128, 1, True), (64, 10, False)],
                "a longer track beside it": [MAIN, (32, 40, False)],
                "two of one size": [MAIN, (64, 20, True)],
            }.items()
        ),
        pytest.param("avi", [(32, 10, False), MAIN], id="avi, a preview"),
        pytest.param("avi", [(128, 1, False), MAIN], id="avi, a still"),
    ],
)
def test_the_main_track_is_read(format, tracks):
    assert [each.frame.width for each in read(with_tracks(format, *tracks))] == [64] * 10


def with_orientation_message(content, turn):
    with av.open(io.BytesIO(content)) as source, av.open(buffer := io.BytesIO(), "w", "mp4") as target:
        original = source.streams.video[0]
        stream = target.add_stream_from_template(original)
        inserter = av.BitStreamFilterContext(f"h264_metadata=display_orientation=insert:{turn}", original, stream)
        for packet in source.demux(original):
            for changed in inserter.filter(packet) if packet.size else ():
                changed.stream = stream
                target.mux(changed)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("turn", "container", "shown"),
    [
        ("rotate=90", {}, np.rot90(CORNER)),
        ("rotate=180", {}, np.rot90(CORNER, 2)),
        ("flip=horizontal", {}, np.fliplr(CORNER)),
        ("rotate=90", {"rotation": 180}, np.rot90(CORNER, 2)),
    ],
    ids=["a quarter turn", "a half turn", "mirrored", "the container disagrees"],
)
def test_the_orientation_in_h264_holds_for_every_frame(turn, container, shown):
    frames = read(with_orientation_message(video([CORNER] * 30, 30, encoding={"g": "12"}, **container), turn))
    assert len(frames) == 10
    assert all_show(frames, shown)


def avif(frames, milliseconds=100, **options):
    first, *others = map(Image.fromarray, frames)
    return encoded(first, "AVIF", save_all=True, append_images=others, duration=milliseconds, speed=10, **options)


def test_an_animated_avif_is_a_clip(recognizer):
    content = avif([frame("L"), frame("V"), frame("B")], [600, 100, 600])
    result = recognizer.predict(content)
    assert (result.media.kind, result.media.duration_s, result.text) == ("clip", 1.3, "LB")
    # Data sets are sorted into stills and clips by their first bytes.
    assert is_clip_file(content[:SIGNATURE_BYTES])
    with pytest.raises(SignserveError, match="animated AVIF is not a still"):
        recognizer.predict([content, content])
    for kept in (0.05, 0.5, 0.95):
        with pytest.raises(SignserveError, match="whole file"):
            recognizer.predict(content[: int(len(content) * kept)])


def test_an_animated_avif_is_turned_and_laid_over_white():
    exif = Image.Exif()
    exif[0x0112] = 6
    clear_corner = np.dstack([np.zeros_like(CORNER), 255 - CORNER[..., 0]])
    frames = read(avif([clear_corner] * 6, 50, exif=exif))
    assert [each.time_s for each in frames] == pytest.approx([0, 0.1, 0.2])
    assert all_show(frames, np.rot90(CORNER, -1))


def test_an_animated_avif_keeps_to_the_limits_on_clips():
    with pytest.raises(SignserveError, match="--max-clip-seconds"):
        read(avif([CORNER] * 2, 40_000))
    with pytest.raises(SignserveError, match="--max-clip-pixels"):
        open_video(avif([CORNER] * 2), Settings(max_clip_pixels=1000))


def test_an_avif_sequence_of_one_frame_is_a_still():
    assert not is_clip_file(video([CORNER.repeat(2, 0)], format="avif", codec="libsvtav1"))
