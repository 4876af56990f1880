"""JSON logs, one object a line, and the id that ties a request's lines to its response."""

import json
import logging
import os
import re
import secrets
import select
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from signserve.recognition.result import ModelId

_MOST_LINES_WAITING = 10_000
_WRITE_EVERY_S = 0.05
# Beyond this, a pipe may splice the lines of several workers together.
_LONGEST_ATOMIC_WRITE = getattr(select, "PIPE_BUF", 512)
_USABLE_ID = re.compile(rb"[!-~]{1,128}")


@dataclass
class Visit:
    """One request or stream, as its log line will tell it. What was signed is never part of that."""

    request_id: str
    model: str | None = None
    outcome: str | None = None

    @classmethod
    def with_id(cls, offered: bytes) -> Self:
        return cls(offered.decode() if _USABLE_ID.fullmatch(offered) else secrets.token_hex(16))

    def note(self, model: "ModelId | None", outcome: str | None) -> None:
        self.model = f"{model.name}:{model.version}" if model else self.model
        self.outcome = outcome


current_visit: ContextVar[Visit] = ContextVar("current_visit")


def log_as_json(level: str) -> None:
    logging.basicConfig(handlers=[_JsonLines()], force=True)
    # No line tells these, and looking them up is half the cost of one.
    logging._srcfile, logging.logThreads, logging.logMultiprocessing = None, False, False
    logging.captureWarnings(True)
    logging.getLogger("signserve").setLevel(level.upper())
    # Below this it logs each stream's query, where a careless client may have put a key.
    logging.getLogger("uvicorn").setLevel(logging.WARNING)


class _JsonLines(logging.Handler):
    """Writes from a thread of its own and drops the oldest lines, so that a stuck collector cannot stop the server."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[dict[str, Any]] = deque(maxlen=_MOST_LINES_WAITING)
        self._ending = threading.Event()
        self._writer = threading.Thread(target=self._write_until_the_end, name="signserve-log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        line = {"time": record.created, "level": record.levelname.lower(), "message": record.getMessage()}
        if visit := current_visit.get(None):
            line["request_id"] = visit.request_id
        line |= getattr(record, "fields", {}) | {"pid": record.process}
        if record.exc_info:
            line["exception"] = logging.Formatter().formatException(record.exc_info)
        self._waiting.append(line)

    def close(self) -> None:
        self._ending.set()
        self._writer.join(1)

    def _write_until_the_end(self) -> None:
        while not self._ending.is_set():
            time.sleep(_WRITE_EVERY_S)
            for lines in self._batches():
                with suppress(OSError):
                    os.write(2, lines)

    def _batches(self) -> Iterator[bytes]:
        batch = b""
        while self._waiting:
            line = self._waiting.popleft()
            line["time"] = datetime.fromtimestamp(line["time"], UTC).isoformat(timespec="milliseconds")
            encoded = f"{json.dumps(line)}\n".encode()
            if batch and len(batch) + len(encoded) > _LONGEST_ATOMIC_WRITE:
                yield batch
                batch = b""
            batch += encoded
        if batch:
            yield batch
