"""Times the stages of one prediction, and stops one that is no longer wanted at the end of a stage."""

from time import perf_counter
from typing import Literal

from signserve.errors import ClientGoneError
from signserve.recognition.result import Latency

type Stage = Literal["queue", "decode", "detect", "classify"]


class Stopwatch:
    def __init__(self) -> None:
        self._started = self._last = perf_counter()
        self._seconds = {"queue": 0.0, "decode": 0.0, "detect": 0.0, "classify": 0.0}
        self._abandoned = False

    def abandon(self) -> None:
        self._abandoned = True

    def lap(self, stage: Stage) -> None:
        """Adds the time since the last lap to `stage`."""
        if self._abandoned:
            raise ClientGoneError("The prediction is no longer wanted.")
        now = perf_counter()
        self._seconds[stage] += now - self._last
        self._last = now

    def latency(self) -> Latency:
        seconds = {**self._seconds, "total": perf_counter() - self._started}
        return Latency(**{stage: round(value * 1000, 3) for stage, value in seconds.items()})
