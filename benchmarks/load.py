"""An HTTP client light enough to overload a server from one core."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np


class Reply(NamedTuple):
    # 0 if the connection was lost.
    status: int
    body: bytes
    seconds: float


def request(path: str, body: bytes | None = None, **headers: object) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in {"Content-Length": len(body or b""), **headers}.items())
    return f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: localhost\r\n{fields}\r\n".encode() + (
        body or b""
    )


def milliseconds(replies: list[Reply], percentile: float) -> float:
    return 1000 * float(np.percentile([reply.seconds for reply in replies], percentile))


def statuses(replies: list[Reply]) -> str:
    counts = sorted(Counter(reply.status for reply in replies).items())
    return ", ".join(f"{count} × {status or 'lost'}" for status, count in counts)


class Client:
    """Keeps its connections open, and opens another whenever none is free."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._free: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(self, message: bytes) -> Reply:
        started = time.perf_counter()
        self._free = [(reader, writer) for reader, writer in self._free if not reader.at_eof()]
        try:
            reader, writer = self._free.pop() if self._free else await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(message)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.partition(b"\ncontent-length:")[2].split()[0]))
        except (OSError, asyncio.IncompleteReadError):
            return Reply(0, b"", time.perf_counter() - started)
        if b"connection: close" in head:
            writer.close()
        else:
            self._free.append((reader, writer))
        return Reply(int(head.split()[1]), body, time.perf_counter() - started)

    async def in_a_loop(self, messages: Iterator[bytes], clients: int, going: Callable[[], bool]) -> list[Reply]:
        """Each client sends its next request when its last is answered."""
        replies = []

        async def one() -> None:
            while going() and (message := next(messages, None)):
                replies.append(await self.send(message))

        await asyncio.gather(*(one() for _ in range(clients)))
        return replies

    async def at_a_rate(self, messages: Iterator[bytes], rate: float, seconds: float) -> list[Reply]:
        """Sends on schedule, however many are still unanswered."""
        started, sent = time.perf_counter(), []
        for number in range(round(rate * seconds)):
            await asyncio.sleep(max(0, started + number / rate - time.perf_counter()))
            sent.append(asyncio.create_task(self.send(next(messages))))
        return await asyncio.gather(*sent)


def for_seconds(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline
