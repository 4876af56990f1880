"""Dynamic batching: one thread takes whatever is waiting, so a lone request never waits on a timer."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from signserve.runtime.interface import BatchObserver


class _Job(NamedTuple):
    function: Callable[[list[Any]], Sequence[Any]]
    item: Any
    answer: Future[Any]


class Batcher:
    """Runs jobs on one thread, in batches of those that are waiting for the same function."""

    def __init__(self, max_batch: int, on_batch: BatchObserver) -> None:
        self._max_batch = max_batch
        self._on_batch = on_batch
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="signserve-batcher", daemon=True).start()

    def submit[Item, Answer](self, function: Callable[[list[Item]], Sequence[Answer]], item: Item) -> Future[Answer]:
        """Queue `item` for `function`, which is called with a list of items and returns an answer for each."""
        job = _Job(function, item, Future())
        self._jobs.put(job)
        return job.answer

    def _work(self) -> None:
        while True:
            self._run_waiting()

    def _run_waiting(self) -> None:
        waiting = [self._jobs.get()]
        waiting += [self._jobs.get() for _ in range(self._jobs.qsize())]
        for function in dict.fromkeys(job.function for job in waiting):
            jobs = [job for job in waiting if job.function == function]
            for start in range(0, len(jobs), self._max_batch):
                self._run(jobs[start : start + self._max_batch])

    def _run(self, jobs: list[_Job]) -> None:
        try:
            self._on_batch(len(jobs))
            answered = list(zip(jobs, jobs[0].function([job.item for job in jobs]), strict=True))
        except Exception as error:
            # Items are checked before they are submitted, so the fault is the device's, and everyone's.
            for job in jobs:
                job.answer.set_exception(error)
        else:
            for job, answer in answered:
                job.answer.set_result(answer)
