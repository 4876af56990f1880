"""The running service: its models, its threads and its metrics. It knows nothing of HTTP."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from signserve.api.access import Keys
from signserve.api.holdings import Holdings
from signserve.api.lanes import Lane
from signserve.api.metrics import Metrics
from signserve.errors import DrainingError, NotReadyError, TooManyStreamsError
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.registry import Registry
from signserve.runtime import open_runtime
from signserve.settings import Settings

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_START_S = 60
_POLL_S = 0.5
# Where each lane's estimate of a job starts.
_USUAL_FRAME_S, _USUAL_CLIP_S = 0.012, 1.0


class Service:
    """Building one checks the settings; `start` loads the networks and then watches the store, in the background."""

    def __init__(self, settings: Settings, cores: int | None = None) -> None:
        self.settings = settings
        self.keys = Keys(settings)
        metrics = self.metrics = Metrics()
        self._runtime = open_runtime(settings.device, settings.cache_dir, metrics.batch_size.observe, cores)
        self.device = self._runtime.device
        self.registry = Registry(settings, self._runtime, metrics.load_failures.inc)
        self.holdings = Holdings(settings.max_held_bytes, metrics.held_bytes)

        threads = self._runtime.concurrency
        # While a thread waits for the interpreter's lock, a spare one keeps its core busy.
        self.concurrency = 2 * threads if self.device == "cpu" and threads > 1 else threads
        depth, most = metrics.queue_depth, settings.max_queue
        # Apart, so that a frame never waits for a long clip to end.
        self.frames = Lane("frames", self.concurrency, most, settings.max_queue_seconds, _USUAL_FRAME_S, depth)
        self.clips = Lane("clips", threads, most, settings.max_clip_queue_seconds, _USUAL_CLIP_S, depth)
        self._loading = ThreadPoolExecutor(1, "signserve-loading")

        self.started: Future[Pipeline] = Future()
        self.loaded = False
        self.draining = False
        # Requests for predictions that have been let in and not yet answered.
        self.in_flight = 0
        self._streams = 0

    def start(self) -> None:
        if not (self.started.running() or self.started.done()):
            self.started.set_running_or_notify_cancel()
            # A daemon, so that Ctrl-C need not wait for a first download.
            threading.Thread(target=self._load_and_watch, name="signserve-store", daemon=True).start()

    def check_not_draining(self) -> None:
        if self.draining:
            raise DrainingError("The server is shutting down. Try again.")

    def _check_loaded(self) -> None:
        if not self.loaded:
            raise NotReadyError("The models are still loading. Try again, or wait for /readyz.")

    def check_ready(self) -> None:
        self.check_not_draining()
        self._check_loaded()

    async def wait_until_ready(self) -> None:
        """Someone who posts just after starting the server wants the answer, not a refusal."""
        if not (self.loaded or self.started.done()):
            await asyncio.wait([asyncio.wrap_future(self.started)], timeout=_LONGEST_WAIT_FOR_START_S)
        self._check_loaded()

    @property
    def pipeline(self) -> Pipeline:
        return self.started.result()

    async def model(self, reference: str) -> Model:
        await self.wait_until_ready()
        if model := self.registry.loaded(reference, with_canary=True):
            return model
        model = await asyncio.wrap_future(self._loading.submit(self.registry.load, reference))
        self._measure()
        return model

    @contextmanager
    def stream_place(self) -> Iterator[None]:
        self.check_not_draining()
        if self._streams >= self.settings.max_streams:
            raise TooManyStreamsError(
                f"The server has its limit of {self.settings.max_streams} streams (--max-streams). Try again later."
            )
        self._streams += 1
        try:
            with self.metrics.streams_open.track_inprogress():
                yield
        finally:
            self._streams -= 1

    def _load_and_watch(self) -> None:
        try:
            pipeline = Pipeline(self.settings, self._runtime)
            # All this lives as long as the process. Left out of collections, it makes them too short to notice.
            gc.freeze()
            self.registry.load_defaults()
            self._measure()
        except Exception as error:
            self.started.set_exception(error)
            return
        log.info("Ready")
        self.loaded = True
        self.started.set_result(pipeline)
        # Polled, since network mounts and swapped symlinks send no notice of a change.
        while not self.draining:
            time.sleep(_POLL_S)
            try:
                self.keys.refresh()
                self.registry.refresh()
                self._measure()
            except Exception:
                log.exception("The store could not be checked for changes")
                time.sleep(10 * _POLL_S)

    def _measure(self) -> None:
        identities = [model.identity for model in self.registry.alive()]
        self.metrics.show_state(identities, self.device, self._runtime.device_memory())
