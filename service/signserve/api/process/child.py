"""A supervised process, as its supervisor sees it and as it reports on itself."""

import ctypes
import logging
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from signserve.api.observability.logs import log_as_json
from signserve.errors import SignserveError
from signserve.runtime.resources import limit_heaps

POLL_S = 0.1
# A child that gives no heartbeat for this long is killed. Until it is warm, imports may keep it from giving any.
_MAX_SILENCE_S, _MAX_SILENCE_AT_START_S = 10, 120


class Reporter:
    """A child's means of telling its supervisor how it is."""

    def __init__(self, beats: ctypes.c_uint32, pipe: Connection) -> None:
        self._beats = beats
        self._pipe = pipe

    def beat(self) -> None:
        """Say that the loop which does this process's work has come round again."""
        self._beats.value += 1

    def warm(self) -> None:
        """Say that this process has loaded what it needs."""
        self._pipe.send(None)

    def failed(self, reason: str) -> None:
        """Say why this process is about to end."""
        with suppress(OSError):
            self._pipe.send(reason)


class Child:
    """Runs `target(reporter)` in a new process, and watches it."""

    def __init__(self, target: Callable[[Reporter], None], cores: int, log_level: str) -> None:
        self.warm = False
        self._failure: str | None = None
        context = multiprocessing.get_context("spawn")
        self._beats = context.RawValue(ctypes.c_uint32)
        self._last_beat = self._silent_polls = 0
        self._reports, pipe = context.Pipe(duplex=False)
        self.process = context.Process(target=_run, args=(target, Reporter(self._beats, pipe), cores, log_level))
        self.process.start()
        pipe.close()

    @property
    def failure(self) -> str:
        """Why the process ended."""
        return self._failure or f"Process {self.process.pid} ended with status {self.process.exitcode}."

    def poll(self) -> bool:
        """Return whether the process is alive, and kill it if it has stalled. Call it every `POLL_S`."""
        alive = self.process.is_alive()
        with suppress(EOFError, OSError):
            while self._reports.poll():
                self._failure = self._reports.recv()
                self.warm = self.warm or not self._failure
        # Polls are counted and the clock is not read, so that pausing the whole server or machine kills no one.
        beat = self._beats.value
        self._silent_polls = self._silent_polls + 1 if beat == self._last_beat else 0
        self._last_beat = beat
        limit_s = _MAX_SILENCE_S if self.warm else _MAX_SILENCE_AT_START_S
        if alive and self._silent_polls * POLL_S > limit_s:
            self._failure = self._failure or f"It did not respond for {limit_s} seconds."
            self.process.kill()
        return alive


def _run(target: Callable[[Reporter], None], reporter: Reporter, cores: int, log_level: str) -> None:
    limit_heaps(cores)
    log_as_json(log_level)
    try:
        target(reporter)
    except SignserveError as error:
        reporter.failed(str(error))
    except KeyboardInterrupt:
        pass
    except Exception as error:
        logging.getLogger(__name__).exception("A process of the server failed")
        reporter.failed(repr(error))
    finally:
        # A child of multiprocessing runs no exit handlers.
        logging.shutdown()
