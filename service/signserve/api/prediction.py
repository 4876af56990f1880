"""A prediction over HTTP, from its headers to its result. The `/v1` and `/v2` routes share it.

1. `PredictionRequest.accept` finds the model, checks the options and reads the body.
2. `PredictionRequest.predict` parses the body, and queues the pipeline on the executor for its size.
3. The result is counted in the metrics and noted for the log, and so is any error.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, Self

from fastapi import Request

from signserve.api.http.bodies import parse_without_blocking
from signserve.api.http.problems import Problem
from signserve.api.http.uploads import interrupt_on_disconnect, read_body
from signserve.api.limits.clients import client_of
from signserve.api.limits.interrupts import Interrupt, interruptible
from signserve.api.limits.size_classes import SizeClass, class_of_clip, run_still
from signserve.api.observability.logs import current_request
from signserve.api.observability.metrics import Transport
from signserve.api.service import Service, service_of
from signserve.errors import SignserveError, without_traceback
from signserve.media.clip import FrameList
from signserve.recognition.landmarks import LandmarksBody
from signserve.recognition.model import Model
from signserve.recognition.pipeline import check_options
from signserve.recognition.result import DEFAULT_OPTIONS, Options, Result
from signserve.recognition.sources import Source, kind_of
from signserve.recognition.stopwatch import Stopwatch
from signserve.store.manifest import Kind

type Parser = Callable[[Any], Source]


class _Job(NamedTuple):
    model: Model
    source: Source
    kind: Kind
    stopwatch: Stopwatch


class PredictionRequest:
    """One request's model, options and body."""

    _interrupt: Interrupt

    def __init__(self, request: Request, model_reference: str | None, transport: Transport) -> None:
        self.service: Service = service_of(request)
        self._request, self._model_reference, self._transport = request, model_reference, transport
        self._client = client_of(request.scope)
        # If none is named, the model is the default for the kind of media, once that is known.
        self.model: Model | None = None
        self.options = DEFAULT_OPTIONS
        self.body = b""

    @classmethod
    @asynccontextmanager
    async def accept(cls, request: Request, model_reference: str | None, transport: Transport) -> AsyncIterator[Self]:
        """Check all that can be checked without the body, then read it. Errors are counted until the block ends."""
        self = cls(request, model_reference, transport)
        try:
            await self.service.wait_until_ready()
            self.model = None if model_reference is None else await self.service.model(model_reference)
            if request.scope["query_string"]:
                self.options = Options.parse(dict(request.query_params))
            if self.model:
                check_options(self.model, self.options)
            async with interruptible() as self._interrupt:
                with self.service.upload_budget.claim(self._client, self._interrupt) as claim:
                    self.body = await read_body(request, self.service.settings, claim)
                    yield self
        except Exception as error:
            self.count_error(Problem.of(error).code)
            raise
        finally:
            # The body is no longer charged, and a slow client may take long to read its answer.
            self.body = b""

    async def predict(self, parse: Parser) -> Result:
        """Return the result for the body, which `parse` turns into a picture, a clip or landmarks."""
        job = await self._prepare(parse, self.body)
        if isinstance(job.source, LandmarksBody) and self.service.device == "cpu":
            # Classifying landmarks takes less time than handing them to a thread.
            return self._counted(self._run(job, job.source))
        with interrupt_on_disconnect(self._request, self._interrupt):
            return self._counted(await self._queue(job, refuse_if_full=True))

    async def predict_each(self, parse: Parser, items: Sequence[Any]) -> list[Result | Exception]:
        """Return the result or the error for each item of a batch, running only a few at once to let others in."""
        images = self.service.executors["image"]
        had_room = images.has_room(self._client)
        if not had_room and not await parse_without_blocking(partial(_is_clip, parse), items[0]):
            images.check_room(self._client)
            had_room = True
        slots = asyncio.Semaphore(images.threads)

        async def predict_item(item: Any) -> Result | Exception:
            async with slots:
                try:
                    job = await self._prepare(parse, item)
                    # A batch that was let in is answered whole, except for clips and large images, which take too long.
                    is_let_in = had_room and job.kind == "image" and len(items) > 1
                    return self._counted(await self._queue(job, refuse_if_full=not is_let_in))
                except Exception as error:
                    return without_traceback(error) if isinstance(error, SignserveError) else error

        with interrupt_on_disconnect(self._request, self._interrupt):
            return await asyncio.gather(*map(predict_item, items))

    def count_error(self, code: str) -> None:
        """Count an error against the model, or against the default for images if none has been chosen yet."""
        model, registry = self.model, self.service.registry
        if not model and self._model_reference is None:
            with suppress(SignserveError):
                model = registry.loaded(registry.defaults["image"])
        identity = model.identity if model else None
        current_request.get().note(identity, code)
        self.service.metrics.count_error(identity, code, self._transport)

    async def _prepare(self, parse: Parser, content: Any) -> _Job:
        service, stopwatch = self.service, Stopwatch()
        source, kind = await parse_without_blocking(partial(_source_and_kind, parse), content)
        stopwatch.lap("decode")
        self.model = self.model or await service.model(service.registry.defaults[kind])
        return _Job(self.model, source, kind, stopwatch)

    async def _queue(self, job: _Job, refuse_if_full: bool) -> Result:
        service, source, run = self.service, job.source, partial(self._run, job)
        size: SizeClass = "image"
        if job.kind == "clip":
            assert isinstance(source, bytes | FrameList)
            size = class_of_clip(await asyncio.to_thread(service.pipeline.open_clip, source, self.options.fps))
            job.stopwatch.lap("decode")
        # A clip model refuses a still without decoding it.
        elif job.model.manifest.kind == "image":
            return await run_still(
                service.executors,
                self._client,
                lambda: source,
                run,
                job.stopwatch,
                max_pixels=service.settings.max_pixels,
                refuse_if_full=refuse_if_full,
            )
        executor = service.executors[size]
        return await executor.run(self._client, partial(run, source), job.stopwatch, refuse_if_full=refuse_if_full)

    def _run(self, job: _Job, source: Source) -> Result:
        return self.service.pipeline.predict(job.model, source, self.options, job.stopwatch)

    def _counted(self, result: Result) -> Result:
        context = current_request.get()
        context.note(result.model, result.status)
        result.request_id = context.request_id
        self.service.metrics.count_result(result, self._transport)
        return result


def _is_clip(parse: Parser, content: Any) -> bool:
    with suppress(SignserveError):
        return kind_of(parse(content)) == "clip"
    return False


def _source_and_kind(parse: Parser, content: Any) -> tuple[Source, Kind]:
    return (source := parse(content)), kind_of(source)
