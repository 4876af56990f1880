"""The routes that describe the service: its models, its health and its metrics."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from signserve.api.openapi.operations import MODEL_ERRORS, PROBE_ERRORS, operation
from signserve.api.service import service_of
from signserve.errors import UnauthorisedError
from signserve.registry.model_info import ModelInfo

router = APIRouter(tags=["Status"])


class ModelList(BaseModel):
    """Every model that is served."""

    models: list[ModelInfo]


class Health(BaseModel):
    """The answer to a probe."""

    status: str


@router.get("/v1/models", **operation(MODEL_ERRORS))
async def list_models(request: Request) -> ModelList:
    """List every model that is served."""
    service = service_of(request)
    await service.wait_until_ready()
    return ModelList(models=await asyncio.to_thread(service.registry.describe_all))


@router.get("/v1/models/{model}", **operation(MODEL_ERRORS))
async def show_model(request: Request, model: str) -> ModelInfo:
    """Describe one model's labels, accuracy and versions."""
    service = service_of(request)
    await service.wait_until_ready()
    return await asyncio.to_thread(service.registry.describe, model)


@router.get("/healthz")
async def alive() -> Health:
    """Answer as soon as the port is open, even while the models load."""
    return Health(status="alive")


@router.get("/readyz", **operation(PROBE_ERRORS))
async def ready(request: Request) -> Health:
    """Answer 200 from when the models are warm until the server drains. An overload does not change that."""
    service_of(request).check_ready()
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Give the metrics, for Prometheus."""
    service = service_of(request)
    try:
        service.keys.check(request)
    except UnauthorisedError:
        is_trusted = False
    else:
        is_trusted = True
    text, content_type = service.metrics.exposition(request.headers.get("accept", ""), with_labels=is_trusted)
    return Response(text, headers={"Content-Type": content_type})
