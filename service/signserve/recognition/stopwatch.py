"""Times the stages of one prediction."""

from time import perf_counter
from typing import Literal, get_args

from signserve.errors import ClientGoneError
from signserve.recognition.result import Latency

Stage = Literal["queue", "decode", "detect", "classify"]
_STAGES: tuple[str, ...] = get_args(Stage)


class Stopwatch:
    """Adds up the time of each stage. A prediction that is no longer wanted stops at its next lap."""

    def __init__(self) -> None:
        self._started = self._last = perf_counter()
        self._seconds = dict.fromkeys(_STAGES, 0.0)
        self._cancelled = False

    def cancel(self) -> None:
        """Make the next `lap` raise, which is how another thread stops a running prediction."""
        self._cancelled = True

    def lap(self, stage: Stage) -> None:
        """Add the time since the last lap to `stage`."""
        if self._cancelled:
            raise ClientGoneError("The prediction is no longer wanted.")
        now = perf_counter()
        self._seconds[stage] += now - self._last
        self._last = now

    def latency(self) -> Latency:
        """Return each stage's time, and the total so far."""
        seconds = {**self._seconds, "total": perf_counter() - self._started}
        return Latency(**{stage: round(value * 1000, 3) for stage, value in seconds.items()})
