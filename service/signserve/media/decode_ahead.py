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


class DecodeAhead:
    """Decodes clips on threads of their own, a few frames ahead of their readers.

    It does so for at most `max_clips` at once. With more clips than that, the cores are busy already.
    """

    def __init__(self, max_clips: int) -> None:
        self._slots = Semaphore(max_clips)

    @contextmanager
    def prefetch(self, clip: Clip) -> Iterator[Clip]:
        """Yield the same clip, decoded ahead if a slot is free."""
        if not self._slots.acquire(blocking=False):
            yield clip
            return
        pool = ThreadPoolExecutor(1, "signserve-decoding")
        try:
            yield replace(clip, frames=lambda rate: _ahead(clip.frames(rate), pool))
        finally:
            pool.shutdown(cancel_futures=True)
            self._slots.release()


def _ahead(frames: Iterator[TimedFrame], pool: ThreadPoolExecutor) -> Iterator[TimedFrame]:
    coming = deque(pool.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
    while frame := coming.popleft().result():
        coming.append(pool.submit(next, frames, None))
        yield frame
