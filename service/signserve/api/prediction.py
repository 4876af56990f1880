"""A prediction over HTTP, from its headers to its result. The `/v1` and `/v2` routes share it.

1. `PredictionRequest.accept` finds the model, checks the options and reads the body.
2. `PredictionRequest.predict` parses the body, and queues the pipeline on the executor for images or for clips.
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
from signserve.api.http.uploads import cancel_on_disconnect, read_body
from signserve.api.observability.logs import current_request
from signserve.api.observability.metrics import Transport
from signserve.api.service import Service, service_of
from signserve.errors import SignserveError
from signserve.recognition.landmarks import LandmarksBody
from signserve.recognition.model import Model
from signserve.recognition.pipeline import check_options
from signserve.recognition.result import DEFAULT_OPTIONS, Options, Result
from signserve.recognition.sources import Source, kind_of
from signserve.recognition.stopwatch import Stopwatch
from signserve.store.manifest import Kind

type Parser = Callable[[Any], Source]


class _Job(NamedTuple):
    run: Callable[[], Result]
    stopwatch: Stopwatch
    kind: Kind
    is_landmarks: bool


class PredictionRequest:
    """One request's model, options and body."""

    def __init__(self, request: Request, model_reference: str | None, transport: Transport) -> None:
        self.service: Service = service_of(request)
        self._request, self._model_reference, self._transport = request, model_reference, transport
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
            self.body = await read_body(request, self.service.settings, self.service.upload_budget)
            yield self
        except Exception as error:
            self.count_error(Problem.of(error).code)
            raise
        finally:
            self.service.upload_budget.release(request)
            # An error's traceback keeps this object until the next garbage collection.
            self.body = b""

    async def predict(self, parse: Parser) -> Result:
        """Return the result for the body, which `parse` turns into a picture, a clip or landmarks."""
        job = await self._prepare(parse, self.body)
        if job.is_landmarks and self.service.device == "cpu":
            # Classifying landmarks takes less time than handing them to a thread.
            return self._counted(job.run())
        async with cancel_on_disconnect(self._request):
            return await self._queue(job, refuse_if_full=True)

    async def predict_each(self, parse: Parser, items: Sequence[Any]) -> list[Result | Exception]:
        """Return the result or the error for each item of a batch, running only a few at once to let others in."""
        images = self.service.executors["image"]
        images.check_room()
        slots = asyncio.Semaphore(images.threads)

        async def predict_item(item: Any) -> Result | Exception:
            async with slots:
                try:
                    job = await self._prepare(parse, item)
                    # A batch that was let in is answered whole, except for clips, which take too long for that.
                    return await self._queue(job, refuse_if_full=job.kind == "clip" or len(items) == 1)
                except Exception as error:
                    return error

        async with cancel_on_disconnect(self._request):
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
        run = partial(service.pipeline.predict, self.model, source, self.options, stopwatch)
        return _Job(run, stopwatch, kind, isinstance(source, LandmarksBody))

    async def _queue(self, job: _Job, refuse_if_full: bool) -> Result:
        return self._counted(
            await self.service.executors[job.kind].run(job.run, job.stopwatch, refuse_if_full=refuse_if_full)
        )

    def _counted(self, result: Result) -> Result:
        context = current_request.get()
        context.note(result.model, result.status)
        result.request_id = context.request_id
        self.service.metrics.count_result(result, self._transport)
        return result


def _source_and_kind(parse: Parser, content: Any) -> tuple[Source, Kind]:
    return (source := parse(content)), kind_of(source)
