"""The Open Inference Protocol (KServe v2) over REST."""

import asyncio
from functools import partial
from importlib.metadata import version as package_version

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from signserve.api import schema
from signserve.api.bodies import single_source
from signserve.api.exchange import accepted
from signserve.api.service import Service
from signserve.api.tensors import DATATYPES, HEADER_LENGTH, InferenceResponse, pack, unpack
from signserve.errors import CheckpointError, UnauthorisedError

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_MODEL, _VERSION = "/models/{name}", "/models/{name}/versions/{version}"
_PROBE_ERRORS = [each for each in schema.MODEL_ERRORS if each is not UnauthorisedError]
_described = partial(schema.operation, v2=True)


class ServerMetadata(BaseModel):
    name: str = "signserve"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class Live(BaseModel):
    live: bool = True


class ServerReady(Live):
    """The specification's example names this field `live`, and KServe's client reads `ready`."""

    ready: bool = True


class ModelReady(BaseModel):
    name: str
    ready: bool = True


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "signserve"
    inputs: list[TensorMetadata] = [TensorMetadata(name="media", datatype="BYTES", shape=[-1])]
    outputs: list[TensorMetadata]
    labels: list[str] = Field(description="In the order of `probabilities`.")


@router.get("", openapi_extra=_described([UnauthorisedError]))
@router.get("/", include_in_schema=False)
async def server_metadata() -> ServerMetadata:
    return ServerMetadata(version=package_version("signserve"))


@router.get("/health/live")
async def server_live() -> Live:
    return Live()


@router.get("/health/ready", openapi_extra=_described(schema.PROBE_ERRORS))
async def server_ready(request: Request) -> ServerReady:
    request.app.state.service.check_ready()
    return ServerReady()


@router.get(_MODEL, openapi_extra=_described(schema.MODEL_ERRORS, "name"))
@router.get(_VERSION, openapi_extra=_described(schema.MODEL_ERRORS, "name", "version"), name="version_metadata")
async def model_metadata(request: Request) -> ModelMetadata:
    service: Service = request.app.state.service
    await service.wait_until_ready()
    info = await asyncio.to_thread(service.registry.describe, _reference(request))
    if not info.labels:
        raise CheckpointError(info.error)
    return ModelMetadata(
        name=info.name,
        versions=[str(each.version) for each in info.versions if each.state != "failed"],
        outputs=[
            TensorMetadata(name=name, datatype=datatype, shape=[-1, len(info.labels)] if datatype == "FP32" else [-1])
            for name, datatype in DATATYPES.items()
        ],
        labels=info.labels,
    )


@router.get(f"{_MODEL}/ready", openapi_extra=_described(_PROBE_ERRORS, "name"))
@router.get(f"{_VERSION}/ready", openapi_extra=_described(_PROBE_ERRORS, "name", "version"), name="version_ready")
async def model_ready(request: Request) -> ModelReady:
    """A version that loads on request is ready unless it is known to be damaged."""
    service: Service = request.app.state.service
    service.check_ready()
    service.registry.loaded(_reference(request))
    return ModelReady(name=request.path_params["name"])


@router.post(f"{_MODEL}/infer", response_model=InferenceResponse, openapi_extra=schema.infer("name"))
@router.post(
    f"{_VERSION}/infer",
    response_model=InferenceResponse,
    openapi_extra=schema.infer("name", "version"),
    name="version_infer",
)
async def infer(request: Request) -> Response:
    """Each element of `media` is one image or clip. If any cannot be read, the request fails."""
    most, header_length = request.app.state.service.settings.max_batch_items, request.headers.get(HEADER_LENGTH)
    async with accepted(request, _reference(request), "v2") as exchange:
        model = exchange.model
        assert model
        asked, files = await exchange.unpack(lambda: unpack(exchange.body, header_length, most))
        exchange.options = asked.options(exchange.options).model_copy(update={"top_k": len(model.signs)})
        results = []
        for number, outcome in enumerate(await exchange.predict_each(single_source, files)):
            if isinstance(outcome, Exception):
                outcome.args = (f"media[{number}]: {outcome}",)
                raise outcome
            results.append(outcome)
    header, binary = pack(asked, model, results)
    if not binary:
        return Response(header, media_type="application/json")
    return Response(header + binary, headers={HEADER_LENGTH: str(len(header))}, media_type="application/octet-stream")


def _reference(request: Request) -> str:
    return ":".join(request.path_params.values())
