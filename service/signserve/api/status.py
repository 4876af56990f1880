"""The routes that describe the service: models, health and metrics."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from signserve.api import schema
from signserve.api.service import Service
from signserve.recognition.model_info import ModelInfo

router = APIRouter(tags=["Status"])


class ModelList(BaseModel):
    models: list[ModelInfo]


class Health(BaseModel):
    status: str


@router.get("/v1/models", openapi_extra=schema.operation(schema.MODEL_ERRORS))
async def list_models(request: Request) -> ModelList:
    """Every model that is served."""
    service: Service = request.app.state.service
    await service.wait_until_ready()
    return ModelList(models=await asyncio.to_thread(service.registry.describe_all))


@router.get("/v1/models/{model}", openapi_extra=schema.operation(schema.MODEL_ERRORS, "model"))
async def show_model(request: Request) -> ModelInfo:
    """One model's labels, accuracy and versions."""
    service: Service = request.app.state.service
    await service.wait_until_ready()
    return await asyncio.to_thread(service.registry.describe, request.path_params["model"])


@router.get("/healthz")
async def alive() -> Health:
    """Answers while the models load, too."""
    return Health(status="alive")


@router.get("/readyz", openapi_extra=schema.operation(schema.PROBE_ERRORS))
async def ready(request: Request) -> Health:
    """200 once the models are loaded and warm, and until the server drains. Overload does not change it."""
    request.app.state.service.check_ready()
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    text, content_type = request.app.state.service.metrics.exposition(request.headers.get("accept", ""))
    return Response(text, headers={"Content-Type": content_type})
