"""A pool of threads behind a bounded queue."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from prometheus_client import Gauge

from signserve.errors import OverloadedError

# How much of the mean each job makes.
_RECENCY = 1 / 32
# In an overload, a job that has waited this many times the bound is given up: the estimate that let it in was wrong.
_STALE = 1.3


class Lane:
    """The bound is on the wait, which depends on the model and the machine, so it learns how long a job takes."""

    def __init__(
        self, name: str, threads: int, most_waiting: int, longest_wait_s: float, usual_job_s: float, depth: Gauge
    ) -> None:
        self._name = name
        self._threads = threads
        self._most_waiting = most_waiting
        self._longest_wait_s = longest_wait_s
        self._job_s = usual_job_s
        self._depth = depth
        self._pool = ThreadPoolExecutor(threads, f"signserve-{name}")
        self._jobs = 0
        self._refused_s = -math.inf

    @property
    def likely_wait_s(self) -> float:
        return (self._jobs - self._threads) * self._job_s / self._threads

    def check_room(self) -> None:
        if self._jobs - self._threads >= self._most_waiting or self.likely_wait_s > self._longest_wait_s:
            self._refused_s = perf_counter()
            raise self._overloaded()

    async def run[Answer](self, work: Callable[[], Answer], refusable: bool = False) -> Answer:
        """Cancelling it takes the work out of the queue."""
        if refusable:
            self.check_room()
        queued = perf_counter()

        def timed() -> Answer:
            self._depth.dec()
            started = perf_counter()
            if refusable and self._refused_s > queued and started - queued > _STALE * self._longest_wait_s:
                raise self._overloaded()
            try:
                return work()
            finally:
                # Bounded, so that one huge picture does not shut out the small ones after it.
                self._job_s += _RECENCY * (min(perf_counter() - started, self._longest_wait_s / 2) - self._job_s)

        self._jobs += 1
        self._depth.inc()
        job = self._pool.submit(timed)
        try:
            return await asyncio.wrap_future(job)
        finally:
            self._jobs -= 1
            if job.cancel():
                self._depth.dec()

    def _overloaded(self) -> OverloadedError:
        return OverloadedError(f"The queue of {self._name} is full. Try again shortly.")
