"""Clips, which are frames with times, and the limits on their length."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from signserve.errors import InvalidRequestError, SignserveError, TooLargeError
from signserve.media.frame import Frame
from signserve.media.image import Decodable, decode_still
from signserve.settings import Settings

# A frame this share of an interval early is on time: containers round their times, and cameras jitter.
_EARLY_TOLERANCE = 0.25
# A recorder that is told to stop at the limit runs a few frames over it.
_LENGTH_TOLERANCE = 1.01


class TimedFrame(NamedTuple):
    """A frame of a clip, and when it is shown."""

    # From the clip's first frame.
    time_s: float
    frame: Frame


@dataclass(frozen=True)
class Clip:
    """A clip that has been opened and checked. Its frames are decoded only as they are asked for."""

    duration_s: float
    # Call it with the most frames a second that are wanted.
    frames: Callable[[float], Iterator[TimedFrame]]
    # The pixels in all of a video's frames, and the most memory that its decoder holds. A list of frames has neither.
    total_pixels: int = 0
    decoder_bytes: int = 0


@dataclass(frozen=True)
class FrameList:
    """Pictures that are the frames of one clip: at `times_s` if given, else at `fps`."""

    pictures: Sequence[Decodable]
    fps: float | None = None
    times_s: Sequence[float] | None = None


def open_frame_list(listed: FrameList, default_fps: float, settings: Settings) -> Clip:
    """Check a list of pictures against the limits, and return it as a clip."""
    count = len(listed.pictures)
    if not count:
        raise InvalidRequestError("The list of frames is empty.")
    step = 1 / (listed.fps or default_fps)
    given = [index * step for index in range(count)] if listed.times_s is None else listed.times_s
    if len(given) != count or any(later < earlier for earlier, later in pairwise(given)):
        raise InvalidRequestError(f"`times_s` needs one time in seconds for each of the {count} frames, in order.")
    times = [time - given[0] for time in given]
    duration = times[-1] + (times[-1] / (count - 1) if count > 1 else step)
    check_length(duration, count, settings)

    def frames(rate: float) -> Iterator[TimedFrame]:
        wanted = Sampler(rate)
        for index, (time, picture) in enumerate(zip(times, listed.pictures, strict=True)):
            if wanted(time):
                try:
                    frame = decode_still(picture, settings.max_pixels)
                except SignserveError as error:
                    raise type(error)(f"Frame {index}: {error}") from error
                yield TimedFrame(time, frame)

    return Clip(duration, frames)


class Sampler:
    """Thins a video to `rate` frames a second."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._last_tick = -1

    def __call__(self, time_s: float) -> bool:
        """Return whether to keep the frame at this time. Call it for each frame, in order."""
        tick = math.floor(time_s * self._rate + _EARLY_TOLERANCE)
        is_new = tick > self._last_tick
        self._last_tick = max(tick, self._last_tick)
        return is_new


def check_length(duration_s: float, frames: int, settings: Settings) -> None:
    """Raise `TooLargeError` if a clip is over the limit on seconds or on frames."""
    if duration_s > settings.max_clip_seconds * _LENGTH_TOLERANCE:
        raise TooLargeError(
            f"The clip is over the limit of {settings.max_clip_seconds:g} seconds (--max-clip-seconds). Trim it."
        )
    if frames > settings.max_clip_frames:
        raise TooLargeError(
            f"The clip is over the limit of {settings.max_clip_frames:,} frames (--max-clip-frames). "
            "30 a second is enough."
        )
