"""A thread pool behind a bounded queue, in which clients take turns."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from prometheus_client import Gauge

from signserve.api.limits.clients import Client
from signserve.errors import OverloadedError, SignserveError, without_traceback
from signserve.recognition.stopwatch import Stopwatch

# The newest job's weight in the moving average.
_RECENCY = 1 / 32
# In an overload, a job that has waited this many times the bound is given up: the estimate that let it in was wrong.
_STALE = 1.3


@dataclass(eq=False)
class _Job:
    client: Client
    work: Callable[[], Any]
    stopwatch: Stopwatch
    may_be_refused: bool
    queued_s: float = field(default_factory=perf_counter)
    outcome: Future[Any] = field(default_factory=Future)


class BoundedExecutor:
    """Runs one job of each client in turn, and refuses a client whose next job would wait too long.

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
        self._lock = threading.Lock()
        # The clients that have jobs waiting, in the order of their turns.
        self._waiting: dict[Client, deque[_Job]] = {}
        self._jobs = 0
        self._refused_s: dict[Client, float] = {}

    @property
    def expected_wait_s(self) -> float:
        """How long the threads will probably take to start every job that is waiting."""
        return (self._jobs - self.threads) * self._job_s / self.threads

    def has_room(self, client: Client) -> bool:
        """Return whether a client may add a job. One with none waiting always may."""
        with self._lock:
            if not (own := len(self._waiting.get(client, ()))):
                return True
            turns = sum(min(len(jobs), own + 1) for jobs in self._waiting.values())
        # Jobs that idle threads are about to take are ahead of no one.
        ahead = min(turns, self._jobs - self.threads)
        return ahead < self._max_queue and ahead * self._job_s / self.threads <= self._max_wait_s

    def check_room(self, client: Client) -> None:
        """Raise `OverloadedError` unless the client may add a job."""
        if not self.has_room(client):
            self._refused_s[client] = perf_counter()
            raise self._overloaded()

    async def run[Answer](
        self, client: Client, work: Callable[[], Answer], stopwatch: Stopwatch, *, refuse_if_full: bool
    ) -> Answer:
        """Run `work` on a thread. Cancelling takes it out of the queue, or stops it at `stopwatch`'s next lap."""
        if refuse_if_full:
            self.check_room(client)
        job = _Job(client, work, stopwatch, refuse_if_full)
        answer: asyncio.Future[Answer] = asyncio.wrap_future(job.outcome)
        self._jobs += 1
        self._depth.inc()
        with self._lock:
            self._waiting.setdefault(client, deque()).append(job)
        # The thread chooses its job, so that it need not wait for the event loop between two.
        self._pool.submit(self._run_next)
        try:
            return await answer
        except asyncio.CancelledError:
            stopwatch.cancel()
            self._withdraw(job)
            raise
        finally:
            self._jobs -= 1

    def _withdraw(self, job: _Job) -> None:
        with self._lock:
            if job in (jobs := self._waiting.get(job.client, deque())):
                jobs.remove(job)
                self._depth.dec()
                if not jobs:
                    del self._waiting[job.client]

    def _run_next(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            jobs = self._waiting.pop(next(iter(self._waiting)))
            job = jobs.popleft()
            if jobs:
                self._waiting[job.client] = jobs
        self._depth.dec()
        if job.outcome.set_running_or_notify_cancel():
            try:
                job.outcome.set_result(self._timed(job))
            except BaseException as error:
                job.outcome.set_exception(without_traceback(error) if isinstance(error, SignserveError) else error)

    def _timed(self, job: _Job) -> Any:
        started = perf_counter()
        in_overload = job.may_be_refused and self._refused_s.get(job.client, -math.inf) > job.queued_s
        if in_overload and started - job.queued_s > _STALE * self._max_wait_s:
            raise self._overloaded()
        try:
            job.stopwatch.lap("queue")
            return job.work()
        finally:
            # Bounded, so that one slow job does not shut out the quick ones after it.
            self._job_s += _RECENCY * (min(perf_counter() - started, self._max_wait_s / 2) - self._job_s)

    def _overloaded(self) -> OverloadedError:
        return OverloadedError(f"The queue of {self._name} is full. Try again shortly.")
