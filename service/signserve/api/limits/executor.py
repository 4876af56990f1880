"""A thread pool behind a bounded queue."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from prometheus_client import Gauge

from signserve.errors import OverloadedError
from signserve.recognition.stopwatch import Stopwatch

# The newest job's weight in the moving average.
_RECENCY = 1 / 32
# In an overload, a job that has waited this many times the bound is given up: the estimate that let it in was wrong.
_STALE = 1.3


class BoundedExecutor:
    """Runs jobs on threads, and refuses new ones when the queue is too long.

    The bound is on the expected wait, which depends on the model and the machine. So it keeps a moving average of how
    long a job takes, starting from `usual_job_s`.
    """

    def __init__(
        self, name: str, threads: int, max_wait_s: float, usual_job_s: float, *, max_queue: int, depth: Gauge
    ) -> None:
        self._name = name
        self.threads = threads
        self._max_queue = max_queue
        self._max_wait_s = max_wait_s
        self._job_s = usual_job_s
        self._depth = depth
        self._pool = ThreadPoolExecutor(threads, f"signserve-{name}")
        self._jobs = 0
        self._refused_s = -math.inf

    @property
    def expected_wait_s(self) -> float:
        """How long a new job would probably wait for a thread."""
        return (self._jobs - self.threads) * self._job_s / self.threads

    def check_room(self) -> None:
        """Raise `OverloadedError` if the queue is full."""
        if self._jobs - self.threads >= self._max_queue or self.expected_wait_s > self._max_wait_s:
            self._refused_s = perf_counter()
            raise self._overloaded()

    async def run[Answer](self, work: Callable[[], Answer], stopwatch: Stopwatch, *, refuse_if_full: bool) -> Answer:
        """Run `work` on a thread. Cancelling takes it out of the queue, or stops it at `stopwatch`'s next lap."""
        if refuse_if_full:
            self.check_room()
        queued = perf_counter()

        def timed() -> Answer:
            self._depth.dec()
            started = perf_counter()
            if refuse_if_full and self._refused_s > queued and started - queued > _STALE * self._max_wait_s:
                raise self._overloaded()
            try:
                stopwatch.lap("queue")
                return work()
            finally:
                # Bounded, so that one huge picture does not shut out the small ones after it.
                self._job_s += _RECENCY * (min(perf_counter() - started, self._max_wait_s / 2) - self._job_s)

        self._jobs += 1
        self._depth.inc()
        job = self._pool.submit(timed)
        try:
            return await asyncio.wrap_future(job)
        finally:
            self._jobs -= 1
            stopwatch.cancel()
            if job.cancel():
                self._depth.dec()

    def _overloaded(self) -> OverloadedError:
        return OverloadedError(f"The queue of {self._name} is full. Try again shortly.")
