"""Makes refusing cheap in an overload, by doing it in batches."""

import asyncio
import time

from signserve.api.lanes import Lane

_LONGEST_PAUSE_S, _CAUGHT_UP_S = 0.015, 0.001


class Breather:
    """Blocks the event loop on purpose, while the queue is full and so no thread waits on it.

    Woken for each packet, the loop would keep pushing the networks out of the processor's caches.
    """

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._refused_s: float | None = None

    def note_refusal(self) -> None:
        if self._refused_s is None:
            asyncio.get_running_loop().call_later(_CAUGHT_UP_S, self._pause_once_caught_up)
        self._refused_s = time.perf_counter()

    def _pause_once_caught_up(self) -> None:
        # The loop accepts one connection in each turn. Pausing sooner would leave probes in the socket's backlog.
        if time.perf_counter() - (self._refused_s or 0) < _CAUGHT_UP_S:
            asyncio.get_running_loop().call_later(_CAUGHT_UP_S, self._pause_once_caught_up)
            return
        time.sleep(min(max(0, self._lane.likely_wait_s / 2), _LONGEST_PAUSE_S))
        self._refused_s = None
