"""Makes refusals cheap in an overload, by batching them. `benchmarks/ablation.py` measures what that gains."""

import asyncio
import select
import socket

from signserve.api.limits.executor import BoundedExecutor

_LONGEST_PAUSE_S, _BETWEEN_PAUSES_S = 0.015, 0.001


class OverloadThrottle:
    """Pauses the event loop for a few milliseconds at a time while requests are being refused.

    The queue is full then, so no thread is left waiting. Woken for each packet, the loop would keep pushing the
    networks out of the processor's caches.
    """

    def __init__(self, executor: BoundedExecutor, listener: socket.socket) -> None:
        self._executor = executor
        self._listener = listener
        self._due = False

    def note_refusal(self) -> None:
        """Schedule a pause, unless one is due already."""
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(_BETWEEN_PAUSES_S, self._pause)

    def _pause(self) -> None:
        self._due = False
        # The loop accepts only one connection in each turn, so a new one, which may be a probe's, ends the pause.
        if self._listener.fileno() >= 0:
            select.select([self._listener], [], [], min(max(0, self._executor.expected_wait_s / 2), _LONGEST_PAUSE_S))
