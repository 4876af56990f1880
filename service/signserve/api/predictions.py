"""The routes that predict."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from signserve.api import schema
from signserve.api.bodies import batch_items, source_of
from signserve.api.exchange import Exchange, accepted
from signserve.api.problems import Problem, contained_problem
from signserve.recognition.result import Result

router = APIRouter(tags=["Predictions"])


class FailedItem(BaseModel):
    status: Literal["error"] = "error"
    error: Problem


class BatchResult(BaseModel):
    results: list[Result | FailedItem]


@router.post("/v1/predict", response_model=Result, openapi_extra=schema.predict())
async def predict_by_default_model(request: Request) -> Response:
    """Read one image or clip with the default model for its kind."""
    return await _predict(request, None)


@router.post("/v1/models/{model}/predict", response_model=Result, openapi_extra=schema.predict("model"))
async def predict(request: Request) -> Response:
    """Read one image or clip. `model` is `name` or `name:version`."""
    return await _predict(request, request.path_params["model"])


@router.post("/v1/models/{model}/predict-batch", response_model=BatchResult, openapi_extra=schema.predict_batch())
async def predict_batch(request: Request) -> Response:
    """Read several images or clips. Results keep their order, and a bad item fails alone."""
    most = request.app.state.service.settings.max_batch_items
    async with accepted(request, request.path_params["model"]) as exchange:
        items = await exchange.unpack(lambda: batch_items(exchange.body, most))
        outcomes = await exchange.predict_each(source_of, items)
    results = [each if isinstance(each, Result) else _failed(exchange, each) for each in outcomes]
    return Response(BatchResult(results=results).model_dump_json(), media_type="application/json")


async def _predict(request: Request, reference: str | None) -> Response:
    async with accepted(request, reference) as exchange:
        result = await exchange.predict_one()
    timing = ", ".join(f"{stage};dur={milliseconds}" for stage, milliseconds in vars(result.latency_ms).items())
    return Response(result.model_dump_json(), headers={"Server-Timing": timing}, media_type="application/json")


def _failed(exchange: Exchange, error: Exception) -> FailedItem:
    problem = contained_problem(error, "An item of a batch")
    exchange.count_error(problem.code)
    return FailedItem(error=problem)
