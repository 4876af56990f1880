"""The running service: its models, its executors and its metrics."""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from starlette.requests import HTTPConnection

from signserve.api.http.access import ApiKeys
from signserve.api.limits.budget import Budget
from signserve.api.limits.size_classes import create_executors
from signserve.api.observability.metrics import Metrics
from signserve.errors import DrainingError, NotReadyError, OverloadedError, TooManyStreamsError
from signserve.media.heap import map_large_blocks, trim_heap
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline
from signserve.registry.registry import Registry
from signserve.runtime import open_runtime
from signserve.settings import Settings

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_START_S = 60
_POLL_S, _TRIM_EVERY_S, _PAUSE_AFTER_ERROR_S = 0.5, 2, 5


class Service:
    """The state that all of one worker's requests share. Building it checks the settings, and loads nothing."""

    def __init__(self, settings: Settings, cores: int | None = None) -> None:
        self.settings = settings
        self.keys = ApiKeys(settings)
        metrics = self.metrics = Metrics()
        self._runtime = open_runtime(settings.device, settings.cache_dir, metrics.batch_size.observe, cores)
        self.device = self._runtime.device
        self.registry = Registry(settings, self._runtime, metrics.load_failures.inc)
        no_bytes = "The server holds all the uploads that it may (--max-held-bytes). Try again shortly."
        self.upload_budget = Budget(settings.max_held_bytes, metrics.held_bytes, partial(OverloadedError, no_bytes))
        no_slots = f"The server has its limit of {settings.max_streams} streams (--max-streams). Try again later."
        self.stream_budget = Budget(settings.max_streams, metrics.streams_open, partial(TooManyStreamsError, no_slots))
        self.executors = create_executors(settings, self._runtime, metrics.queue_depth)
        self._loading = ThreadPoolExecutor(1, "signserve-loading")

        self.started: Future[Pipeline] = Future()
        self.loaded = False
        self.draining = False
        # Requests for predictions that have been let in and not yet answered.
        self.in_flight = 0

    def start(self) -> None:
        """Load the networks and then watch the store, in the background. A second call does nothing."""
        if not (self.started.running() or self.started.done()):
            self.started.set_running_or_notify_cancel()
            map_large_blocks()
            # Each has a thread, so that a slow store never delays a key's revocation.
            tasks: dict[str, Callable[[], None]] = {
                "store": self._load_and_watch,
                "keys": partial(self._repeat, self.keys.refresh, _POLL_S, "The keys could not be checked for changes"),
                "heap": partial(self._repeat, trim_heap, _TRIM_EVERY_S, "The heap could not be trimmed"),
            }
            for name, target in tasks.items():
                # A daemon, so that Ctrl-C need not wait for a first download.
                threading.Thread(target=target, name=f"signserve-{name}", daemon=True).start()

    def check_not_draining(self) -> None:
        """Raise if the server is shutting down."""
        if self.draining:
            raise DrainingError("The server is shutting down. Try again.")

    def _check_loaded(self) -> None:
        if not self.loaded:
            raise NotReadyError("The models are still loading. Try again, or wait for /readyz.")

    def check_ready(self) -> None:
        """Raise unless the models are loaded and the server is not shutting down."""
        self.check_not_draining()
        self._check_loaded()

    async def wait_until_ready(self) -> None:
        """Wait for the models, since a client that calls during the start wants an answer, not a refusal."""
        if not (self.loaded or self.started.done()):
            await asyncio.wait([asyncio.wrap_future(self.started)], timeout=_LONGEST_WAIT_FOR_START_S)
        self._check_loaded()

    @property
    def pipeline(self) -> Pipeline:
        """The pipeline, which exists once the service is ready."""
        return self.started.result()

    async def model(self, reference: str) -> Model:
        """Return the version that answers this request for `name` or `name:version`, loading it if need be."""
        await self.wait_until_ready()
        if model := self.registry.loaded(reference, with_canary=True):
            return model
        model = await asyncio.wrap_future(self._loading.submit(self.registry.load, reference))
        self._update_gauges()
        return model

    def _load_and_watch(self) -> None:
        try:
            pipeline = Pipeline(self.settings, self._runtime)
            # All this lives as long as the process. Left out of collections, it makes them too short to notice.
            gc.freeze()
            self.registry.load_defaults()
            self._update_gauges()
        except Exception as error:
            self.started.set_exception(error)
            return
        log.info("Ready")
        self.loaded = True
        self.started.set_result(pipeline)
        # Polled, since network mounts and swapped symlinks send no notice of a change.
        self._repeat(self._refresh_models, _POLL_S, "The store could not be checked for changes")

    def _refresh_models(self) -> None:
        self.registry.refresh()
        self._update_gauges()

    def _repeat(self, action: Callable[[], None], period_s: float, failure: str) -> None:
        while not self.draining:
            time.sleep(period_s)
            try:
                action()
            except Exception:
                log.exception(failure)
                time.sleep(_PAUSE_AFTER_ERROR_S)

    def _update_gauges(self) -> None:
        identities = [model.identity for model in self.registry.alive()]
        self.metrics.set_state(identities, self.device, self._runtime.device_memory())


def service_of(connection: HTTPConnection) -> Service:
    """Return the service that a request or a WebSocket was made to."""
    service: Service = connection.app.state.service
    return service
