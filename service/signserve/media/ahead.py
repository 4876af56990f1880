"""Decodes a clip on another core, while its earlier frames are being read."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from threading import Semaphore

from signserve.media.clip import Clip, TimedFrame

# Enough to ride out a key frame.
_FRAMES_AHEAD = 4


class Forerunner:
    """It helps only so many clips at once: with more, the cores are busy already."""

    def __init__(self, most_clips: int) -> None:
        self._places = Semaphore(most_clips)

    @contextmanager
    def helping(self, clip: Clip) -> Iterator[Clip]:
        if not self._places.acquire(blocking=False):
            yield clip
            return
        pool = ThreadPoolExecutor(1, "signserve-decoding")
        try:
            yield replace(clip, frames=lambda rate: _ahead(clip.frames(rate), pool))
        finally:
            pool.shutdown(cancel_futures=True)
            self._places.release()


def _ahead(frames: Iterator[TimedFrame], pool: ThreadPoolExecutor) -> Iterator[TimedFrame]:
    coming = deque(pool.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
    while frame := coming.popleft().result():
        coming.append(pool.submit(next, frames, None))
        yield frame
