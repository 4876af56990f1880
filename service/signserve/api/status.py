"""The routes that describe the service: models, health and metrics."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import choose_encoder
from pydantic import BaseModel

from signserve.api import schema
from signserve.api.service import Service
from signserve.errors import NotReadyError
from signserve.recognition.registry import ModelInfo

router = APIRouter(responses=schema.PROBLEMS)


class ModelList(BaseModel):
    models: list[ModelInfo]


class Health(BaseModel):
    status: str


@router.get("/v1/models")
async def list_models(request: Request) -> ModelList:
    service: Service = request.app.state.service
    await service.wait_until_ready()
    return ModelList(models=await asyncio.to_thread(service.registry.describe_all))


@router.get("/v1/models/{model}")
async def show_model(request: Request, model: str) -> ModelInfo:
    service: Service = request.app.state.service
    await service.wait_until_ready()
    return await asyncio.to_thread(service.registry.describe, model)


@router.get("/healthz")
async def alive() -> Health:
    """Answers while the models load, too."""
    return Health(status="alive")


@router.get("/readyz")
async def ready(request: Request) -> Health:
    """200 once the models are loaded and warm."""
    if not request.app.state.service.ready:
        raise NotReadyError("The models are still loading.")
    return Health(status="ready")


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(request.app.state.service.metrics.registry), headers={"Content-Type": content_type})
