"""JSON logs, one object a line, and the context that ties a request's lines to its response."""

import json
import logging
import os
import queue
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signserve.recognition.result import ModelId

_MAX_QUEUED_LINES = 10_000
_WRITE_EVERY_S, _MAX_FLUSH_S = 0.05, 1
_STDERR = 2


@dataclass
class RequestContext:
    """What the log says of one request or stream. What was signed is never part of it."""

    request_id: str
    model: str | None = None
    outcome: str | None = None

    def note(self, model: "ModelId | None", outcome: str | None) -> None:
        """Record the outcome so far, and the model if it is known."""
        self.model = f"{model.name}:{model.version}" if model else self.model
        self.outcome = outcome


current_request: ContextVar[RequestContext] = ContextVar("current_request")


def log_as_json(level: str) -> None:
    """Send this process's log to stderr as JSON, through a queue so that a stuck collector cannot stop the server."""
    logging.basicConfig(handlers=[_JsonHandler()], force=True)
    logging.captureWarnings(True)
    logging.getLogger("signserve").setLevel(level.upper())
    # Below this it logs each stream's query, where a careless client may have put a key.
    logging.getLogger("uvicorn").setLevel(logging.WARNING)


class _JsonHandler(QueueHandler):
    def __init__(self) -> None:
        super().__init__(queue.SimpleQueue())
        self._listener = _StderrListener(self.queue)
        self._listener.start()

    def prepare(self, record: logging.LogRecord) -> bytes:
        created = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, Any] = {"time": created, "level": record.levelname.lower(), "message": record.getMessage()}
        if context := current_request.get(None):
            line["request_id"] = context.request_id
        line |= getattr(record, "fields", {}) | {"pid": record.process}
        if record.exc_info:
            line["exception"] = logging.Formatter().formatException(record.exc_info)
        return f"{json.dumps(line)}\n".encode()

    def emit(self, record: logging.LogRecord) -> None:
        if self.queue.qsize() < _MAX_QUEUED_LINES:  # type: ignore[attr-defined]
            super().emit(record)

    def close(self) -> None:
        # `stop` waits for the last lines to be written, which a stuck collector would make endless.
        stopping = threading.Thread(target=self._listener.stop, daemon=True)
        stopping.start()
        stopping.join(_MAX_FLUSH_S)


class _StderrListener(QueueListener):
    def dequeue(self, block: bool) -> Any:
        # Waking for every line would keep taking the interpreter's lock from the event loop.
        if self.queue.empty():  # type: ignore[attr-defined]
            time.sleep(_WRITE_EVERY_S)
        return super().dequeue(block)

    def handle(self, record: Any) -> None:
        # One unbuffered write for each line, so that the lines of several workers are not spliced together.
        with suppress(OSError):
            os.write(_STDERR, record)
