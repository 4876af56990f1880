"""The routes that predict."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from signserve.api import schema
from signserve.api.bodies import Item, batch_items, single_source, source_of
from signserve.api.problems import Problem, contained_problem
from signserve.api.service import Service
from signserve.errors import MalformedBodyError, TooLargeError
from signserve.recognition.model import Model
from signserve.recognition.pipeline import check_options
from signserve.recognition.result import ModelId, Options, Result
from signserve.store.manifest import Kind

router = APIRouter(responses=schema.PROBLEMS)


class FailedItem(BaseModel):
    status: Literal["error"] = "error"
    error: Problem


class BatchResult(BaseModel):
    results: list[Result | FailedItem]


class _Choice:
    """The model that a request named, or else the default for its kind of media, once that is known."""

    def __init__(self, service: Service, named: bool) -> None:
        self._registry = service.registry
        self._named = named
        self.model: Model | None = None

    @property
    def identity(self) -> ModelId | None:
        """For metrics. A body that is of neither kind counts against the default for images."""
        model = self.model if self.model or self._named else self._registry.loaded(self._registry.defaults["image"])
        return model.identity if model else None

    def __call__(self, kind: Kind) -> Model:
        reference = self._registry.defaults[kind]
        self.model = self.model or self._registry.loaded(reference) or self._registry.load(reference)
        return self.model


@router.post("/v1/predict", response_model=Result, openapi_extra=schema.PREDICT)
async def predict_by_default_model(request: Request) -> Response:
    """Read one image or clip with the default model for its kind."""
    return await _predict(request, None)


@router.post("/v1/models/{model}/predict", response_model=Result, openapi_extra=schema.PREDICT)
async def predict(request: Request, model: str) -> Response:
    """Read one image or clip. `model` is `name` or `name:version`."""
    return await _predict(request, model)


@router.post("/v1/models/{model}/predict-batch", response_model=BatchResult, openapi_extra=schema.PREDICT_BATCH)
async def predict_batch(request: Request, model: str) -> Response:
    """Read several images or clips. Results keep their order, and a bad item fails alone."""
    service: Service = request.app.state.service
    async with _accepted(request, model) as (choice, options, body):
        items = await service.run(lambda: batch_items(body, service.settings.max_batch_items))
    results = await asyncio.gather(*(_predict_item(service, choice, item, options) for item in items))
    return Response(BatchResult(results=results).model_dump_json(), media_type="application/json")


async def _predict(request: Request, reference: str | None) -> Response:
    service: Service = request.app.state.service
    async with _accepted(request, reference) as (choice, options, body):
        result = await service.predict(choice, lambda: single_source(body), options)
    timing = ", ".join(f"{stage};dur={milliseconds}" for stage, milliseconds in result.latency_ms)
    headers = {"Server-Timing": timing, "X-Request-ID": result.request_id}
    return Response(result.model_dump_json(), headers=headers, media_type="application/json")


async def _predict_item(service: Service, choice: _Choice, item: Item, options: Options) -> Result | FailedItem:
    try:
        return await service.predict(choice, lambda: source_of(item), options)
    except Exception as error:
        problem = contained_problem(error, "An item of a batch")
        service.metrics.count_error(choice.identity, problem.code)
        return FailedItem(error=problem)


@asynccontextmanager
async def _accepted(request: Request, reference: str | None) -> AsyncIterator[tuple[_Choice, Options, bytes]]:
    """Checks all it can before reading the body, and counts any error until the block ends."""
    service: Service = request.app.state.service
    choice = _Choice(service, named=reference is not None)
    try:
        await service.wait_until_ready()
        if reference:
            choice.model = await service.model(reference)
        options = Options.parse(dict(request.query_params))
        if choice.model:
            check_options(choice.model, options)
        yield choice, options, await _read_body(request, service.settings.max_body_bytes)
    except Exception as error:
        service.metrics.count_error(choice.identity, Problem.of(error).code)
        raise


async def _read_body(request: Request, limit: int) -> bytes:
    def check(size: int) -> None:
        if size > limit:
            raise TooLargeError(f"The body is over the limit of {limit:,} bytes (--max-body-bytes).")

    check(int(request.headers.get("content-length", 0)))
    chunks, received = [], 0
    try:
        async for chunk in request.stream():
            check(received := received + len(chunk))
            chunks.append(chunk)
    except ClientDisconnect:
        raise MalformedBodyError("The upload stopped before its end.") from None
    return b"".join(chunks)
