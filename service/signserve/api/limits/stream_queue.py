"""Queues what a stream's client has sent until the server handles it."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

from signserve.api.limits.budget import Claim
from signserve.recognition.stopwatch import Stopwatch

Command = Literal["reset", "flush"]

# Only commands can pile up. Past this the socket is not read, which holds the sender back.
_MAX_WAITING = 4


@dataclass(frozen=True)
class ReceivedFrame:
    """A frame's message as it arrived, not yet parsed."""

    number: int
    content: bytes | str
    arrived_s: float = field(default_factory=monotonic)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)


class StreamQueue:
    """A queue in which a new frame replaces one that is still waiting, but never overtakes a command.

    Each frame is charged to `claim` from when it is put until it is replaced or `done`.
    """

    def __init__(self, claim: Claim, on_drop: Callable[[], None]) -> None:
        self._claim = claim
        self._on_drop = on_drop
        self._waiting: deque[ReceivedFrame | Command] = deque()
        self._changed = asyncio.Condition()

    async def put(self, message: ReceivedFrame | Command) -> None:
        """Add a message, waiting while the queue is full."""
        async with self._changed:
            if self._waiting and all(isinstance(each, ReceivedFrame) for each in (message, self._waiting[-1])):
                self.done(self._waiting.pop())
                self._on_drop()
            if isinstance(message, ReceivedFrame):
                self._claim.resize(self._claim.size + len(message.content))
            await self._changed.wait_for(lambda: len(self._waiting) < _MAX_WAITING)
            self._waiting.append(message)
            self._changed.notify_all()

    async def get(self) -> ReceivedFrame | Command:
        """Remove and return the oldest message, waiting for one if need be."""
        async with self._changed:
            await self._changed.wait_for(lambda: bool(self._waiting))
            self._changed.notify_all()
            return self._waiting.popleft()

    def clear(self) -> None:
        """Drop every message that is waiting."""
        self._waiting.clear()

    def done(self, message: ReceivedFrame | Command) -> None:
        """Stop charging for a message that has left the queue."""
        if isinstance(message, ReceivedFrame):
            self._claim.resize(self._claim.size - len(message.content))
