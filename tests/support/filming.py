"""Makes clips of drawn hands, and saves them as cameras and browsers do."""

import io
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache, wraps

import av
import cv2
import numpy as np
from PIL import Image

from tests.support.drawing import WALL, draw_hand

SIZE = (480, 360)


@cache
def _drawn(pose, look):
    return np.asarray(draw_hand(pose, SIZE, wrist=(0.5, 0.72), palm=0.22, **dict(look)))


def frame(pose, x=0.0, y=0.0, **look):
    """The hand moved by fractions of the picture. A pose of None is the empty wall."""
    if pose is None:
        return np.full((SIZE[1], SIZE[0], 3), look.get("wall", WALL), np.uint8)
    shift = np.array([[1, 0, x * SIZE[0]], [0, 1, y * SIZE[1]]], float)
    return cv2.warpAffine(_drawn(pose, tuple(look.items())), shift, SIZE, borderMode=cv2.BORDER_REPLICATE)


def held(*script, fps=10):
    """Frames for pairs of a pose and its seconds."""
    return [frame(pose) for pose, seconds in script for _ in range(round(seconds * fps))]


def moving(pose, start, end, seconds=1.0, fps=10, **look):
    return [frame(pose, *place, **look) for place in np.linspace(start, end, round(seconds * fps))]


class _Pipe(io.RawIOBase):
    """A muxer that cannot seek leaves the duration out, as MediaRecorder does."""

    def __init__(self, buffer):
        self.write = buffer.write

    def writable(self):
        return True


_QUICK = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx": {"deadline": "realtime"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "11"},
}


def _on_its_own_thread(function):
    """As root, SVT-AV1 gives its caller real-time priority, which would starve every other test and server."""

    @wraps(function)
    def call(*arguments, **options):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *arguments, **options).result()

    return call


@_on_its_own_thread
def video(frames, fps=10, format="mp4", codec="libx264", pixels="yuv420p", times=None, **how):
    """`how` may have `live`, `muxing`, `encoding`, `bit_rate`, `sound_s`, `title`, and `rotation` with `hflip`."""
    buffer = io.BytesIO()
    with av.open(_Pipe(buffer) if how.get("live") else buffer, "w", format, how.get("muxing")) as container:
        stream = container.add_stream(codec, fps, _QUICK.get(codec, {}) | how.get("encoding", {}))
        encoder = stream.codec_context
        encoder.height, encoder.width, _ = frames[0].shape
        encoder.pix_fmt = pixels
        if "bit_rate" in how or codec in ("libvpx", "libvpx-vp9", "mpeg4", "mjpeg"):
            encoder.bit_rate = how.get("bit_rate", 2_000_000)
        if times:
            stream.time_base = encoder.time_base = Fraction(1, 1000)
        if "rotation" in how:
            stream.set_display_rotation(how["rotation"], hflip=how.get("hflip", False))
        if "title" in how:
            container.metadata["title"] = stream.metadata["title"] = how["title"]
        if "sound_s" in how:
            sound = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * how["sound_s"]), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for number, picture in enumerate(frames):
            each = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            each.pts, each.time_base = (
                (round(times[number] * 1000), Fraction(1, 1000)) if times else (number, Fraction(1, fps))
            )
            container.mux(stream.encode(each))
        container.mux(stream.encode())
    return buffer.getvalue()


def gif(frames, milliseconds=100):
    first, *others = map(Image.fromarray, frames)
    first.save(buffer := io.BytesIO(), "GIF", save_all=True, append_images=others, duration=milliseconds)
    return buffer.getvalue()


def jpeg(pixels):
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def index_first(content, folder):
    """The same MP4 as a web page would get it. FFmpeg needs a real file to move the index."""
    path = folder / "faststart.mp4"
    with av.open(io.BytesIO(content)) as source, av.open(path, "w", options={"movflags": "faststart"}) as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                target.mux(packet)
    return path.read_bytes()


def _cut_from_a_longer_clip(frames):
    """Without re-encoding, at a key frame whose neighbours refer to pictures from before it."""
    whole = video(frames[:1] * 24 + frames, 30, encoding={"x264-params": "open-gop=1:keyint=24:bframes=4:b-adapt=0"})
    with av.open(io.BytesIO(whole)) as source, av.open(buffer := io.BytesIO(), "w", "mp4") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        first = [number for number, packet in enumerate(packets) if packet.is_keyframe][1]
        start = packets[first].pts
        for packet in packets[first:]:
            packet.pts, packet.dts, packet.stream = packet.pts - start, packet.dts - start, stream
            target.mux(packet)
    return buffer.getvalue()


def _sideways(frames, turns, **how):
    return video([np.rot90(each, -turns) for each in frames], 30, rotation=90 * turns, **how)


def _uneven(frames):
    kept = [number for number in range(len(frames)) if number % 7 not in (2, 3, 5)]
    return video([frames[number] for number in kept], 30, "matroska", times=[number / 30 for number in kept])


# Each takes frames at 30 a second.
FORMS = {
    "H.264 with its index at the end": lambda frames: video(frames, 30),
    "fragmented MP4": lambda frames: video(frames, 30, live=True, muxing={"movflags": "frag_keyframe+empty_moov"}),
    "MP4 with longer sound": lambda frames: video(frames, 30, sound_s=9),
    "cut from a longer clip": _cut_from_a_longer_clip,
    "HEVC in MOV": lambda frames: video(frames, 30, "mov", "libx265"),
    "10-bit HEVC": lambda frames: video(frames, 30, "mov", "libx265", "yuv420p10le"),
    "10-bit H.264": lambda frames: video(frames, 30, pixels="yuv420p10le"),
    "turned 90": lambda frames: _sideways(frames, 1),
    "turned 180": lambda frames: _sideways(frames, 2),
    "turned 270": lambda frames: _sideways(frames, 3, format="mov"),
    "mirrored by its matrix": lambda frames: video([each[:, ::-1] for each in frames], 30, rotation=0, hflip=True),
    "VP8 with no duration": lambda frames: video(frames, 30, "webm", "libvpx", live=True),
    "VP9": lambda frames: video(frames, 30, "webm", "libvpx-vp9"),
    "AV1": lambda frames: video(frames, 30, "webm", "libsvtav1"),
    "MPEG-4 in AVI": lambda frames: video(frames, 30, "avi", "mpeg4"),
    "H.264 in AVI": lambda frames: video(frames, 30, "avi"),
    "Motion JPEG in AVI": lambda frames: video(frames, 30, "avi", "mjpeg", "yuvj420p"),
    "GIF": lambda frames: gif(frames[::3]),
    "variable rate": _uneven,
    "starting at an hour": lambda frames: video(
        frames, 30, "matroska", times=[3600 + n / 30 for n in range(len(frames))]
    ),
}
