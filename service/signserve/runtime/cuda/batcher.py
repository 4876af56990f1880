"""Dynamic batching: an idle network takes whatever is waiting for it, so a lone request never waits on a timer."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from signserve.runtime.cuda.network import Network
from signserve.runtime.cuda.probe import first_line
from signserve.runtime.interface import Array

log = logging.getLogger(__name__)


class Job(NamedTuple):
    """One item for a network, and where its answer goes."""

    row: Array
    # Gets a row that it must copy. The first job of a batch also gets the batch's size, and the others get 0.
    succeed: Callable[[Array, int], None]
    fail: Callable[[str], None]


class Batcher:
    """Keeps one batch running on each network that has work. Only one thread may use it."""

    def __init__(self) -> None:
        self._waiting: dict[Network, list[Job]] = {}
        # With the time at which each was launched, oldest first.
        self._running: dict[Network, tuple[list[Job], float]] = {}

    @property
    def is_busy(self) -> bool:
        """Whether any job has yet to be answered."""
        return bool(self._waiting or self._running)

    @property
    def longest_run_s(self) -> float:
        """How long the oldest batch has been running."""
        return next((time.monotonic() - launched_s for _, launched_s in self._running.values()), 0)

    def add(self, network: Network, job: Job) -> None:
        """Queue a job for the network's next batch."""
        self._waiting.setdefault(network, []).append(job)

    def advance(self, *, wait: bool) -> None:
        """Launch a batch on each idle network, and answer those that have finished. `wait` waits for the oldest."""
        for network in [each for each in self._waiting if each not in self._running]:
            jobs = self._waiting.pop(network)
            if rest := jobs[network.max_batch :]:
                jobs, self._waiting[network] = jobs[: network.max_batch], rest
            self._running[network] = jobs, time.monotonic()
            try:
                network.launch([job.row for job in jobs])
            except Exception as error:
                self._fail(network, error)
        for age, network in enumerate(list(self._running)):
            try:
                if not ((wait and not age) or network.is_finished()):
                    continue
                rows = network.results()
            except Exception as error:
                self._fail(network, error)
            else:
                jobs, _ = self._running.pop(network)
                for number, job in enumerate(jobs):
                    job.succeed(rows[number], 0 if number else len(jobs))

    def _fail(self, network: Network, error: Exception) -> None:
        # Items are checked before they are queued, so the fault is the device's, and everyone's.
        if not network.device.failure:
            log.error("A batch failed on %s", network.device.name, exc_info=error)
        network.device.check()
        for job in self._running.pop(network)[0]:
            job.fail(network.device.failure or f"The network failed on {network.device.name}: {first_line(error)}")
