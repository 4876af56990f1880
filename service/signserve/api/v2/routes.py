"""The Open Inference Protocol's REST routes, under `/v2`."""

import asyncio
from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from signserve import __version__
from signserve.api.http.bodies import parse_body, parse_without_blocking
from signserve.api.openapi.operations import INFER_BODIES, MODEL_ERRORS, PROBE_ERRORS, operation, prediction_operation
from signserve.api.prediction import PredictionRequest
from signserve.api.service import service_of
from signserve.api.v2.tensors import DATATYPES, HEADER_LENGTH, InferenceResponse, pack, unpack
from signserve.errors import CheckpointError, UnauthorisedError

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

_MODEL, _VERSION = "/models/{name}", "/models/{name}/versions/{version}"
_READY_ERRORS = [each for each in MODEL_ERRORS if each is not UnauthorisedError]
_operation = partial(operation, v2=True)
_inference = partial(prediction_operation, INFER_BODIES, v2=True)


class ServerMetadata(BaseModel):
    """The server's name, version and protocol extensions."""

    name: str = "signserve"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class Live(BaseModel):
    """The answer to the liveness probe."""

    live: bool = True


class ServerReady(Live):
    """The answer to the readiness probe. The specification's example has `live`, and KServe's client reads `ready`."""

    ready: bool = True


class ModelReady(BaseModel):
    """The answer to a model's readiness probe."""

    name: str
    ready: bool = True


class TensorMetadata(BaseModel):
    """The name, type and shape of an input or output. -1 is any length."""

    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    """A model's versions, tensors and labels."""

    name: str
    versions: list[str]
    platform: str = "signserve"
    inputs: list[TensorMetadata] = [TensorMetadata(name="media", datatype="BYTES", shape=[-1])]
    outputs: list[TensorMetadata]
    labels: list[str] = Field(description="In the order of `probabilities`.")


@router.get("", **_operation([UnauthorisedError]))
@router.get("/", include_in_schema=False)
async def server_metadata() -> ServerMetadata:
    """Describe the server."""
    return ServerMetadata(version=__version__)


@router.get("/health/live")
async def server_live() -> Live:
    """Answer as soon as the port is open."""
    return Live()


@router.get("/health/ready", **_operation(PROBE_ERRORS))
async def server_ready(request: Request) -> ServerReady:
    """Answer 200 from when the models are warm until the server drains."""
    service_of(request).check_ready()
    return ServerReady()


@router.get(_MODEL, **_operation(MODEL_ERRORS, "name"))
@router.get(_VERSION, **_operation(MODEL_ERRORS, "name", "version"), name="version_metadata")
async def model_metadata(request: Request) -> ModelMetadata:
    """Describe a model's tensors and labels."""
    service = service_of(request)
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


@router.get(f"{_MODEL}/ready", **_operation(_READY_ERRORS, "name"))
@router.get(f"{_VERSION}/ready", **_operation(_READY_ERRORS, "name", "version"), name="version_ready")
async def model_ready(request: Request) -> ModelReady:
    """Answer 200 if the model can be served. A version that loads on request can, unless known to be damaged."""
    service = service_of(request)
    service.check_ready()
    service.registry.loaded(_reference(request))
    return ModelReady(name=request.path_params["name"])


@router.post(f"{_MODEL}/infer", response_model=InferenceResponse, **_inference("name"))
@router.post(
    f"{_VERSION}/infer", response_model=InferenceResponse, **_inference("name", "version"), name="version_infer"
)
async def infer(request: Request) -> Response:
    """Read each element of `media` as one image or clip. If any cannot be read, the whole request fails."""
    max_items, header_length = service_of(request).settings.max_batch_items, request.headers.get(HEADER_LENGTH)
    async with PredictionRequest.accept(request, _reference(request), "v2") as prediction:
        model = prediction.model
        assert model
        asked, files = await parse_without_blocking(
            lambda body: unpack(body, header_length, max_items), prediction.body
        )
        prediction.options = asked.options(prediction.options).model_copy(update={"top_k": len(model.signs)})
        results = []
        for number, outcome in enumerate(await prediction.predict_each(parse_body, files)):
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
