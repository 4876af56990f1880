"""One HTTP request for predictions, from its headers to its results, whichever protocol it speaks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

from fastapi import Request

from signserve.api.logs import current_visit
from signserve.api.metrics import Transport
from signserve.api.problems import Problem
from signserve.api.service import Service
from signserve.api.uploads import read_body
from signserve.errors import ClientGoneError, SignserveError
from signserve.media.formats import is_video
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Source, check_options, kind_of
from signserve.recognition.result import ModelId, Options, Result
from signserve.recognition.stopwatch import Stopwatch
from signserve.store.manifest import Kind

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# A larger body takes as long as a clip to open, whatever it holds.
_LARGEST_QUICK_BODY = 16_000_000


class Exchange:
    def __init__(self, service: Service, named: bool, transport: Transport) -> None:
        self._service = service
        self._named = named
        self._transport = transport
        self._visit = current_visit.get()
        # One that was not named is the default for the kind of media, once that is known.
        self.model: Model | None = None
        self.options = Options()
        self.body = b""

    async def unpack(self, work: Callable[[], Answer]) -> Answer:
        """For opening a body of several items, which is too slow for the event loop."""
        lane = self._service.clips if len(self.body) > _LARGEST_QUICK_BODY else self._service.frames
        return await lane.run(work, refusable=True)

    async def predict_one(self, unwrap: Callable[[], Source]) -> Result:
        """`unwrap` takes the source out of its JSON or multipart."""
        slow = len(self.body) > _LARGEST_QUICK_BODY or is_video(self.body)
        return await self._predict(unwrap, slow, refusable=True)

    async def predict_each(self, unwrap: Callable[[Item], Source], items: Sequence[Item]) -> list[Result | Exception]:
        """A few at a time, so that other requests get their turn. Once a batch is in, only its clips can be refused."""
        turns = asyncio.Semaphore(self._service.concurrency)

        async def in_turn(item: Item) -> Result | Exception:
            async with turns:
                try:
                    return await self._predict(partial(unwrap, item), slow=False, refusable=len(items) == 1)
                except Exception as error:
                    return error

        return await asyncio.gather(*map(in_turn, items))

    def count_error(self, code: str) -> None:
        model = self._identity()
        self._visit.note(model, code)
        self._service.metrics.count_error(model, code, self._transport)

    async def _predict(self, unwrap: Callable[[], Source], slow: bool, refusable: bool) -> Result:
        service, watch = self._service, Stopwatch()

        def read(unwrap: Callable[[], Source], even_a_clip: bool) -> Result | Source:
            watch.lap("queue")
            source = unwrap()
            kind = kind_of(source)
            if kind == "clip" and not even_a_clip:
                watch.lap("decode")
                return source
            return service.pipeline.predict(self._model_for(kind), source, self.options, watch)

        try:
            outcome = None if slow else await service.frames.run(partial(read, unwrap, False), refusable)
            if not isinstance(outcome, Result):
                unwrapped = unwrap if outcome is None else partial(_itself, outcome)
                outcome = await service.clips.run(partial(read, unwrapped, True), refusable=True)
                assert isinstance(outcome, Result)
        finally:
            watch.abandon()
        outcome.request_id = self._visit.request_id
        self._visit.note(outcome.model, outcome.status)
        service.metrics.count_result(outcome, self._transport)
        return outcome

    def _model_for(self, kind: Kind) -> Model:
        registry = self._service.registry
        self.model = self.model or registry.load(registry.defaults[kind], with_canary=True)
        return self.model

    def _identity(self) -> ModelId | None:
        """A body that is of neither kind counts against the default for images."""
        model, registry = self.model, self._service.registry
        if not (model or self._named):
            with suppress(SignserveError):
                model = registry.loaded(registry.defaults["image"])
        return model.identity if model else None


def _itself(source: Source) -> Source:
    return source


@asynccontextmanager
async def accepted(request: Request, reference: str | None, transport: Transport = "http") -> AsyncIterator[Exchange]:
    """Checks all it can before reading the body. Until the block ends, it counts errors and watches the client."""
    service: Service = request.app.state.service
    exchange = Exchange(service, reference is not None, transport)
    try:
        await service.wait_until_ready()
        if reference is not None:
            exchange.model = await service.model(reference)
        if request.scope["query_string"]:
            exchange.options = Options.parse(dict(request.query_params))
        if exchange.model:
            check_options(exchange.model, exchange.options)
        exchange.body = await read_body(request, service.settings, service.holdings)
        async with _while_connected(request):
            yield exchange
    except Exception as error:
        exchange.count_error(Problem.of(error).code)
        raise
    finally:
        service.holdings.release(request)
        # An error's traceback keeps the exchange until the next collection of cycles.
        exchange.body = b""


@asynccontextmanager
async def _while_connected(request: Request) -> AsyncIterator[None]:
    """Cancels the block if the client leaves."""

    async def watch() -> None:
        # With the body read, all that is left to receive is a disconnection.
        await request.receive()
        patience.reschedule(0)

    try:
        async with asyncio.timeout(None) as patience:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        raise ClientGoneError("The client left before its answer.") from None
