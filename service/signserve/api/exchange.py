"""One HTTP request for predictions, from its headers to its results, whichever protocol it speaks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from fastapi import Request

from signserve.api.bodies import single_source
from signserve.api.logs import current_visit
from signserve.api.metrics import Transport
from signserve.api.problems import Problem
from signserve.api.service import Service
from signserve.api.uploads import read_body
from signserve.errors import ClientGoneError, SignserveError
from signserve.media.formats import is_video
from signserve.recognition.client_hands import ClientHands
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Source, check_options, kind_of
from signserve.recognition.result import ModelId, Options, Result
from signserve.recognition.stopwatch import Stopwatch

# Opening a smaller body costs the event loop less than handing it to a thread would.
_LARGEST_TINY_BODY = 32_000
# A larger body takes as long as a clip to open, whatever it holds.
_LARGEST_QUICK_BODY = 16_000_000
_NO_OPTIONS = Options()


class Exchange:
    def __init__(self, request: Request, service: Service, named: bool, transport: Transport) -> None:
        self._request = request
        self._service = service
        self._named = named
        self._transport = transport
        self._visit = current_visit.get()
        # One that was not named is the default for the kind of media, once that is known.
        self.model: Model | None = None
        self.options = _NO_OPTIONS
        self.body = b""

    async def unpack[Answer](self, work: Callable[[], Answer]) -> Answer:
        """For opening a body of several items. This is where such a request is let in or refused."""
        lane = self._service.clips if len(self.body) > _LARGEST_QUICK_BODY else self._service.frames
        if len(self.body) <= _LARGEST_TINY_BODY:
            lane.check_room()
            return work()
        async with _while_connected(self._request):
            return await lane.run(work, refusable=True)

    async def predict_one(self) -> Result:
        service, watch = self._service, Stopwatch()
        source = single_source(self.body) if len(self.body) <= _LARGEST_TINY_BODY else None
        # Landmarks take less time than a hand-off too, unless they must wait for a GPU's batch.
        if isinstance(source, ClientHands) and service.device == "cpu":
            return await self._on_the_loop(source, watch)
        slow = len(self.body) > _LARGEST_QUICK_BODY or is_video(self.body)
        async with _while_connected(self._request):
            return await self._on_a_lane(lambda: source or single_source(self.body), watch, slow, refusable=True)

    async def predict_each[Item](
        self, unwrap: Callable[[Item], Source], items: Sequence[Item]
    ) -> list[Result | Exception]:
        """A few at a time, so that other requests get their turn. Once a batch is in, only its clips can be refused."""
        turns = asyncio.Semaphore(self._service.concurrency)

        async def in_turn(item: Item) -> Result | Exception:
            async with turns:
                try:
                    return await self._on_a_lane(partial(unwrap, item), Stopwatch(), False, refusable=len(items) == 1)
                except Exception as error:
                    return error

        async with _while_connected(self._request):
            return await asyncio.gather(*map(in_turn, items))

    def count_error(self, code: str) -> None:
        model = self._identity()
        self._visit.note(model, code)
        self._service.metrics.count_error(model, code, self._transport)

    async def _on_the_loop(self, hands: ClientHands, watch: Stopwatch) -> Result:
        self.model = self.model or await self._service.model(self._service.registry.defaults["image"])
        watch.lap("decode")
        # Requests that came together then take each stage together, while its code is in the processor's cache.
        await asyncio.sleep(0)
        watch.lap("queue")
        result = self._read(hands, watch)
        await asyncio.sleep(0)
        return self._counted(result)

    async def _on_a_lane(self, unwrap: Callable[[], Source], watch: Stopwatch, slow: bool, refusable: bool) -> Result:
        """`unwrap` takes the source out of its JSON or multipart. Only then may it turn out to be a clip."""

        def read_a_still() -> Result | Source:
            watch.lap("queue")
            if kind_of(source := unwrap()) == "image":
                return self._read(source, watch)
            watch.lap("decode")
            return source

        def read_a_clip(source: Source | None) -> Result:
            watch.lap("queue")
            return self._read(unwrap() if source is None else source, watch)

        try:
            outcome = None if slow else await self._service.frames.run(read_a_still, refusable)
            if not isinstance(outcome, Result):
                outcome = await self._service.clips.run(partial(read_a_clip, outcome), refusable=True)
        finally:
            watch.abandon()
        return self._counted(outcome)

    def _read(self, source: Source, watch: Stopwatch) -> Result:
        registry = self._service.registry
        self.model = self.model or registry.load(registry.defaults[kind_of(source)], with_canary=True)
        return self._service.pipeline.predict(self.model, source, self.options, watch)

    def _counted(self, result: Result) -> Result:
        result.request_id = self._visit.request_id
        self._visit.note(result.model, result.status)
        self._service.metrics.count_result(result, self._transport)
        return result

    def _identity(self) -> ModelId | None:
        """A body that is of neither kind counts against the default for images."""
        model, registry = self.model, self._service.registry
        if not (model or self._named):
            with suppress(SignserveError):
                model = registry.loaded(registry.defaults["image"])
        return model.identity if model else None


@asynccontextmanager
async def accepted(request: Request, reference: str | None, transport: Transport = "http") -> AsyncIterator[Exchange]:
    """Checks all it can before reading the body. Until the block ends, it counts errors."""
    service: Service = request.app.state.service
    exchange = Exchange(request, service, reference is not None, transport)
    try:
        if reference is None:
            await service.wait_until_ready()
        else:
            exchange.model = await service.model(reference)
        if request.scope["query_string"]:
            exchange.options = Options.parse(dict(request.query_params))
        if exchange.model:
            check_options(exchange.model, exchange.options)
        exchange.body = await read_body(request, service.settings, service.holdings)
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
