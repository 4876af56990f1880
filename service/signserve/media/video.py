"""Decodes a video file to upright frames."""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from signserve.errors import TooLargeError, UnreadableMediaError, UnsupportedMediaError
from signserve.media.clip import Clip, Sampler, TimedFrame, check_length
from signserve.media.colour import rgb_pixels
from signserve.media.formats import CLIPS, file_format
from signserve.media.frame import Frame, Orientation
from signserve.media.image import WORKING_SIDE, decode_animation
from signserve.settings import Settings

# Short of this share of its declared length, a file was cut off and not merely stopped untidily.
_MIN_SHARE_OF_LENGTH, _LENGTH_SLACK_S = 0.85, 0.1
# A GIF's closing bytes may be followed by padding.
_GIF_TAIL_BYTES = 256
_MAX_PIXEL_ASPECT = 4
# The reference frames, and two in progress.
_MOST_H26X_FRAMES, _MOST_OTHER_FRAMES = 18, 10
# For each pixel: of a format that the headers do not give, and of the motion vectors that are kept with a frame.
_MOST_BITS, _MOTION_BITS = 48, 5
# Version 1, and the Baseline, Main or High profile.
_AVC_8_BIT_420_HEADERS = {bytes([1, profile]) for profile in (66, 77, 100)}
_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails


class _Timeline(NamedTuple):
    # The index of the stream that is read.
    track: int
    # When each frame is shown, in order and in the stream's ticks.
    stamps: list[int]
    duration_s: float
    packets: int
    tick_s: float

    def sampled(self, rate: float) -> dict[int, float]:
        """Return the stamps of the frames to keep at this rate, each with its time from the first frame."""
        sampler = Sampler(rate)
        times = {stamp: (stamp - self.stamps[0]) * self.tick_s for stamp in self.stamps}
        return {stamp: time for stamp, time in times.items() if sampler(time)}


def open_video(data: bytes, settings: Settings) -> Clip:
    """Check a video file against the limits, and return it as a clip.

    The checks read only the packets' timestamps, so a clip that is too long is refused without any decoding.
    """
    with _opened(data) as container:
        tracks = _video_tracks(container, data, settings)
        stream = _prepared(container, tracks[0], settings)
        width, height = stream.codec_context.width, stream.codec_context.height
        _check_size(width, height, settings)
        decoder_bytes = _decoder_bytes(stream)
        timeline = _scan(container, stream, tracks, settings)
    # A GIF declares no length, so only the lack of its closing bytes shows that it was cut off.
    if data.startswith(b"GIF") and b"\0;" not in data[-_GIF_TAIL_BYTES:]:
        raise _damaged()
    frames = _avif_frames if file_format(data) == "AVIF" else _frames
    total_pixels = timeline.packets * width * height
    return Clip(timeline.duration_s, partial(frames, data, timeline, settings), total_pixels, decoder_bytes)


@contextmanager
def _opened(data: bytes) -> Iterator[InputContainer]:
    name = file_format(data)
    demuxer = "mov" if name == "AVIF" else name.lower()
    # Left to itself, FFmpeg follows playlists and references to other files and addresses.
    guards = {"format_whitelist": demuxer, "protocol_whitelist": "none"}
    # It would also decode a few frames to learn their size, before that size had been checked.
    probing = {"skip_frame": "all"}
    try:
        with av.open(io.BytesIO(data), "r", demuxer, options=probing, container_options=guards) as container:
            yield container
    except av.FFmpegError as error:
        raise _damaged() from error


def _video_tracks(container: InputContainer, data: bytes, settings: Settings) -> list[int]:
    """Return the indexes of the tracks with moving pictures, the main one first.

    The main one is the file's default, or among equals the largest. FFmpeg's own choice goes by bit rate, and would
    take a still that is marked as the default.
    """
    tracks = [each for each in container.streams.video if not each.disposition & _COVER_ART]
    if not tracks:
        raise _no_video()
    if len(tracks) > 1:
        # Matroska declares no count of frames. Counting uses a container up, so it gets its own.
        with _opened(data) as counted:
            packets = islice(counted.demux([each.index for each in tracks]), settings.max_clip_frames * len(tracks))
            frames = Counter(packet.stream_index for packet in packets if packet.size)
        tracks = [each for each in tracks if frames[each.index] > 1] or tracks
    return [each.index for each in sorted(tracks, key=_prominence, reverse=True)]


def _prominence(track: VideoStream) -> tuple[bool, int]:
    decoder = track.codec_context
    return bool(track.disposition & Disposition.default), decoder.width * decoder.height if decoder else 0


def _prepared(container: InputContainer, track: int, settings: Settings) -> VideoStream:
    """Return a track, with its decoder set to keep to the limits and to report damage."""
    stream = container.streams[track]
    if not isinstance(stream, VideoStream) or stream.codec_context is None:
        raise _no_video()
    stream.codec_context.options = {
        # A stream may change size midway. The slack is for the padding that codecs add.
        "max_pixels": str(min(2 * settings.max_clip_pixels, 2**31 - 1)),
        # Otherwise a decoder paints over damage, and the smear would be read as a sign. H.264's
        # marks such frames instead, and would explode at a clip cut cleanly from a longer one.
        "err_detect": "0" if stream.codec_context.name == "h264" else "explode",
    }
    return stream


def _decoder_bytes(stream: VideoStream) -> int:
    """Return the memory that a track's decoder holds if it keeps as many reference frames as its codec allows."""
    decoder = stream.codec_context
    frames = _MOST_H26X_FRAMES if decoder.name in ("h264", "hevc") else _MOST_OTHER_FRAMES
    # H.264's pixel format is not known before decoding, but an MP4's or a WebM's header gives the profile.
    is_8_bit_420 = decoder.name == "h264" and (decoder.extradata or b"")[:2] in _AVC_8_BIT_420_HEADERS
    bits = decoder.format.padded_bits_per_pixel if decoder.format else 12 if is_8_bit_420 else _MOST_BITS
    return frames * decoder.width * decoder.height * (bits + _MOTION_BITS) // 8


def _scan(container: InputContainer, stream: VideoStream, tracks: list[int], settings: Settings) -> _Timeline:
    stamps: list[int] = []
    packets, first, end, last_of_any_s = 0, float("inf"), float("-inf"), 0.0
    tick, started = float(stream.time_base or 0), False
    # Not a camera's timecode track, whose one packet spans the clip however much is missing.
    for packet in container.demux([*tracks, *(each.index for each in container.streams.audio)]):
        stamp = packet.dts if _is_avi(container) or packet.pts is None else packet.pts
        if stamp is None or not packet.size:
            continue
        # The declared length may be the sound's, or another video track's.
        last_of_any_s = max(last_of_any_s, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            packets += 1
            started = started or packet.is_keyframe
            if started and not packet.is_discard:
                stamps.append(stamp)
                first, end = min(first, stamp), max(end, stamp + (packet.duration or 0))
            check_length((end - first) * tick if stamps else 0, packets, settings)
    if not stamps:
        raise _damaged()
    # FFmpeg shortens a cut-off AVI's duration to match, but leaves its count of frames.
    declared_s = stream.frames * tick if _is_avi(container) else (container.duration or 0) / av.time_base
    if last_of_any_s < _MIN_SHARE_OF_LENGTH * declared_s - _LENGTH_SLACK_S:
        raise UnreadableMediaError(
            f"The clip declares {declared_s:.1f} s but ends after {last_of_any_s:.1f} s. Send the whole file."
        )
    return _Timeline(stream.index, sorted(stamps), (end - first) * tick, packets, tick)


def _frames(data: bytes, timeline: _Timeline, settings: Settings, rate: float) -> Iterator[TimedFrame]:
    with _opened(data) as container:
        stream, times = _prepared(container, timeline.track, settings), timeline.sampled(rate)
        wanted, orientation = set(times), Orientation()
        is_h264 = stream.codec_context.name == "h264"
        # An AVI stamps its frames in the order they are stored, not the order they are shown.
        in_order = iter(timeline.stamps) if _is_avi(container) else None
        reformatter, missing = VideoReformatter(), set(wanted)
        for picture in _decoded(container, stream, timeline.packets, None if in_order else wanted):
            stamp = next(in_order, None) if in_order else picture.pts
            if picture.is_corrupt and stamp != timeline.stamps[-1]:
                raise _damaged()
            # H.264's display orientation message holds for later frames, but FFmpeg attaches it to one alone.
            orientation = _orientation_of(picture) or (orientation if is_h264 else Orientation())
            if stamp in missing:
                missing.remove(stamp)
                _check_size(picture.width, picture.height, settings)
                yield TimedFrame(times[stamp], _converted(picture, stream, reformatter).oriented(orientation))
        if len(missing) > (1 - _MIN_SHARE_OF_LENGTH) * len(wanted) + 1 or missing == wanted:
            raise _damaged()


def _avif_frames(data: bytes, timeline: _Timeline, settings: Settings, rate: float) -> Iterator[TimedFrame]:
    # FFmpeg gives the frames of an AVIF without their orientation or transparency, so Pillow decodes them.
    times = timeline.sampled(rate)
    kept = {index: times[stamp] for index, stamp in enumerate(timeline.stamps) if stamp in times}
    return map(TimedFrame, kept.values(), decode_animation(data, kept, settings.max_clip_pixels))


def _decoded(
    container: InputContainer, stream: VideoStream, packets: int, wanted: set[int] | None
) -> Iterator[av.VideoFrame]:
    decoder, started = stream.codec_context, False
    for number, packet in enumerate(container.demux(stream), 1):
        # What comes before the first key frame refers to pictures that were cut away.
        started = started or packet.is_keyframe
        if not started:
            continue
        if wanted is not None and decoder.name in ("h264", "hevc"):
            decoder.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
        try:
            yield from decoder.decode(packet)
        except av.InvalidDataError:
            # A recording that was interrupted ends in part of a frame.
            if number != packets:
                raise


def _converted(picture: av.VideoFrame, stream: VideoStream, reformatter: VideoReformatter) -> Frame:
    stretch = min(max(float(stream.sample_aspect_ratio or 1), 1 / _MAX_PIXEL_ASPECT), _MAX_PIXEL_ASPECT)
    width, height = max(1, round(picture.width * stretch)), picture.height
    factor = max(1, max(width, height) // WORKING_SIDE)
    size = max(1, width // factor), max(1, height // factor)
    return Frame(width, height, rgb_pixels(picture, *size, reformatter))


def _orientation_of(picture: av.VideoFrame) -> Orientation | None:
    # The matrix itself, since `rotation` reports a front camera's mirroring as a half turn. Of two, the first is
    # the container's, which players obey.
    matrix = next((each for each in picture.side_data[:] if each.type == SideDataType.DISPLAYMATRIX), None)
    if matrix is None:
        return None
    across, x_to_y, _, y_to_x, down, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    return (
        Orientation(True, y_to_x < 0, x_to_y < 0)
        if abs(x_to_y) > abs(across)
        else Orientation(False, across < 0, down < 0)
    )


def _is_avi(container: InputContainer) -> bool:
    return container.format.name == "avi"


def _check_size(width: int, height: int, settings: Settings) -> None:
    if width * height > settings.max_clip_pixels:
        raise TooLargeError(
            f"The {width}×{height} clip is over the limit of {settings.max_clip_pixels:,} pixels a frame "
            "(--max-clip-pixels). Send it smaller: 720p is enough."
        )


def _no_video() -> UnsupportedMediaError:
    return UnsupportedMediaError(f"The file has no video that can be decoded. Send {CLIPS}.")


def _damaged() -> UnreadableMediaError:
    return UnreadableMediaError("The clip is cut off or damaged. Send the whole file, unchanged.")
