"""The `/v1` routes that predict. Each takes only the request, so that `FastPathMiddleware` can call it."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from signserve.api.http.bodies import parse_batch, parse_body, parse_item, parse_without_blocking
from signserve.api.http.problems import Problem, report_problem
from signserve.api.openapi.operations import BATCH_BODIES, PREDICT_BODIES, prediction_operation
from signserve.api.prediction import PredictionRequest
from signserve.recognition.result import Result

router = APIRouter(tags=["Predictions"])


class FailedItem(BaseModel):
    """An item of a batch that could not be read."""

    status: Literal["error"] = "error"
    error: Problem


class BatchResult(BaseModel):
    """The outcome of each item, in the order in which they were sent."""

    results: list[Result | FailedItem]


@router.post("/v1/predict", response_model=Result, **prediction_operation(PREDICT_BODIES))
async def predict_by_default_model(request: Request) -> Response:
    """Read one image or clip with the default model for its kind."""
    return await predict(request)


@router.post("/v1/models/{model}/predict", response_model=Result, **prediction_operation(PREDICT_BODIES, "model"))
async def predict(request: Request) -> Response:
    """Read one image or clip. `model` is `name` or `name:version`."""
    async with PredictionRequest.accept(request, request.path_params.get("model"), "http") as prediction:
        result = await prediction.predict(parse_body)
    timing = ", ".join(f"{stage};dur={milliseconds}" for stage, milliseconds in vars(result.latency_ms).items())
    return Response(result.model_dump_json(), headers={"Server-Timing": timing}, media_type="application/json")


@router.post(
    "/v1/models/{model}/predict-batch", response_model=BatchResult, **prediction_operation(BATCH_BODIES, "model")
)
async def predict_batch(request: Request) -> Response:
    """Read several images or clips. Results keep their order, and a bad item fails alone."""
    async with PredictionRequest.accept(request, request.path_params["model"], "http") as prediction:
        parse = partial(parse_batch, max_items=prediction.service.settings.max_batch_items)
        outcomes = await prediction.predict_each(parse_item, await parse_without_blocking(parse, prediction.body))
    results = [each if isinstance(each, Result) else _failed(prediction, each) for each in outcomes]
    return Response(BatchResult(results=results).model_dump_json(), media_type="application/json")


def _failed(prediction: PredictionRequest, error: Exception) -> FailedItem:
    problem = report_problem(error, "An item of a batch")
    prediction.count_error(problem.code)
    return FailedItem(error=problem)
