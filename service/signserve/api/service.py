"""The running service: its models, its threads and its metrics. It knows nothing of HTTP."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from signserve.api.metrics import Metrics
from signserve.errors import NotReadyError
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline, Source
from signserve.recognition.registry import Registry
from signserve.recognition.result import Options, Result
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import open_runtime
from signserve.settings import Settings
from signserve.store.checkpoint import StoredVersion

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_LONGEST_WAIT_FOR_START_S = 60


class Service:
    """Building one checks the settings; `start` loads the networks in the background."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self._runtime = open_runtime(settings.device, settings.cache_dir, self.metrics.batch_size.observe)
        self.registry = Registry(settings, self._runtime, self._record_load)
        self._pool = ThreadPoolExecutor(self._runtime.concurrency, "signserve-frames")
        self.started: Future[Pipeline] = Future()

    def start(self) -> None:
        self.started.set_running_or_notify_cancel()
        # A daemon, so that Ctrl-C need not wait for a first download.
        threading.Thread(target=self._load, name="signserve-start", daemon=True).start()

    @property
    def ready(self) -> bool:
        return self.started.done() and self.started.exception() is None

    async def wait_until_ready(self) -> None:
        """Someone who posts just after starting the server wants the answer, not a refusal."""
        if not self.started.done():
            await asyncio.wait([asyncio.wrap_future(self.started)], timeout=_LONGEST_WAIT_FOR_START_S)
        if not self.ready:
            raise NotReadyError("The models are still loading. Try again, or wait for /readyz.")

    async def model(self, reference: str | None) -> Model:
        await self.wait_until_ready()
        reference = reference or self.registry.default_image_model
        return self.registry.loaded(reference) or await asyncio.to_thread(self.registry.load, reference)

    async def predict(self, model: Model, unwrap: Callable[[], Source], options: Options) -> Result:
        """`unwrap` takes the source out of its JSON or multipart, which is too slow for the event loop."""
        watch = Stopwatch()

        def work() -> Result:
            watch.lap("queue")
            return self.started.result().predict(model, unwrap(), options, watch)

        result = await self.run(work)
        self.metrics.count_result(result)
        return result

    async def run(self, work: Callable[[], Answer]) -> Answer:
        def dequeue() -> Answer:
            self.metrics.queue_depth.dec()
            return work()

        self.metrics.queue_depth.inc()
        return await asyncio.get_running_loop().run_in_executor(self._pool, dequeue)

    def _load(self) -> None:
        try:
            pipeline = Pipeline(self.settings, self._runtime)
            self.registry.load_defaults()
        except Exception as error:
            self.started.set_exception(error)
        else:
            log.info("Ready")
            self.started.set_result(pipeline)

    def _record_load(self, version: StoredVersion, succeeded: bool) -> None:
        if succeeded:
            self.metrics.model_info.labels(version.name, version.number, self._runtime.device).set(1)
        else:
            self.metrics.load_failures.inc()
