"""Makes refusing cheap in an overload, by doing it in batches."""

import asyncio
import select
import socket

from signserve.api.lanes import Lane

_LONGEST_PAUSE_S, _BETWEEN_PAUSES_S = 0.015, 0.001


class Breather:
    """Blocks the event loop on purpose, while the queue is full and so no thread waits on it.

    Woken for each packet, the loop would keep pushing the networks out of the processor's caches.
    """

    def __init__(self, lane: Lane, listener: socket.socket) -> None:
        self._lane = lane
        self._listener = listener
        self._due = False

    def note_refusal(self) -> None:
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(_BETWEEN_PAUSES_S, self._pause)

    def _pause(self) -> None:
        self._due = False
        # The loop accepts only one connection in each turn, so a new one, which may be a probe's, ends the pause.
        if self._listener.fileno() >= 0:
            select.select([self._listener], [], [], min(max(0, self._lane.likely_wait_s / 2), _LONGEST_PAUSE_S))
