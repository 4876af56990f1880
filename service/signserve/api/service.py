"""The running service: its models, its threads and its metrics. It knows nothing of HTTP."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar, get_args

from signserve.api.metrics import Metrics
from signserve.errors import NotReadyError, TooManyStreamsError
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline, Source, kind_of
from signserve.recognition.registry import Registry
from signserve.recognition.result import Options, Result
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import open_runtime
from signserve.settings import Settings
from signserve.store.checkpoint import StoredVersion
from signserve.store.manifest import Kind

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
        # Apart, so that a frame never waits for a long clip to end.
        self._pools = {
            kind: ThreadPoolExecutor(self._runtime.concurrency, f"signserve-{kind}s") for kind in get_args(Kind)
        }
        self._streams = 0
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

    @property
    def pipeline(self) -> Pipeline:
        return self.started.result()

    async def model(self, reference: str) -> Model:
        await self.wait_until_ready()
        return self.registry.loaded(reference) or await asyncio.to_thread(self.registry.load, reference)

    async def predict(self, choose: Callable[[Kind], Model], unwrap: Callable[[], Source], options: Options) -> Result:
        """`unwrap` takes the source out of its JSON or multipart, which is too slow for the event loop."""
        watch = Stopwatch()

        def read_unless_clip() -> Result | Source:
            watch.lap("queue")
            source = unwrap()
            if kind_of(source) == "image":
                return self.pipeline.predict(choose("image"), source, options, watch)
            watch.lap("decode")
            return source

        def read_clip(source: Source) -> Result:
            watch.lap("queue")
            return self.pipeline.predict(choose("clip"), source, options, watch)

        first = await self.run(read_unless_clip)
        result = first if isinstance(first, Result) else await self.run(partial(read_clip, first), "clip")
        self.metrics.count_result(result)
        return result

    async def run(self, work: Callable[[], Answer], kind: Kind = "image") -> Answer:
        self.metrics.queue_depth.inc()

        def dequeue() -> Answer:
            self.metrics.queue_depth.dec()
            return work()

        job = self._pools[kind].submit(dequeue)
        try:
            return await asyncio.wrap_future(job)
        finally:
            # A stream that closes takes its waiting frame with it.
            if job.cancel():
                self.metrics.queue_depth.dec()

    @contextmanager
    def stream_place(self) -> Iterator[None]:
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
