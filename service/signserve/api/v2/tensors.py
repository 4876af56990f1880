"""The Open Inference Protocol's requests and responses, in JSON and with Triton's binary-data extension."""

import json
import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from signserve.api.http.bodies import check_batch_size
from signserve.api.http.json_text import parse_json
from signserve.errors import InvalidRequestError, MalformedBodyError
from signserve.recognition.bodies import Base64File, validate
from signserve.recognition.model import Model
from signserve.recognition.result import Options, Result

HEADER_LENGTH = "Inference-Header-Content-Length"

OutputName = Literal["label", "status", "probabilities"]
DATATYPES: dict[OutputName, str] = {"label": "BYTES", "status": "BYTES", "probabilities": "FP32"}
_BYTE_COUNT = re.compile("[0-9]{1,18}")
_LENGTH = struct.Struct("<I")


def _flattened(rows: object) -> object:
    if not isinstance(rows, list):
        return rows
    return [item for row in rows for item in (row if isinstance(row, list) else [row])]


class InputParameters(BaseModel):
    """How many of the bytes after the JSON belong to an input."""

    binary_data_size: int | None = Field(None, ge=0)


class InputTensor(BaseModel):
    """The images and clips to read."""

    name: Literal["media"]
    datatype: Literal["BYTES"]
    shape: list[Annotated[int, Field(ge=1, le=1_000_000)]] = Field(max_length=2)
    parameters: InputParameters | None = None
    data: Annotated[list[Base64File], Field(fail_fast=True), BeforeValidator(_flattened)] | None = None


class OutputParameters(BaseModel):
    """Whether an output is sent as binary data."""

    binary_data: bool | None = None
    # Triton's classification extension would change what the output means.
    classification: Literal[0] = 0


class RequestedOutput(BaseModel):
    """An output that the client asks for."""

    name: OutputName
    parameters: OutputParameters | None = None


class InferenceRequest(BaseModel):
    """An inference request. With the binary-data extension, the files follow it in the body."""

    id: str | None = Field(None, max_length=1000)
    parameters: dict[str, Any] | None = Field(None, description="`rotate` and `fps` apply; see /v1.")
    inputs: list[InputTensor] = Field(min_length=1, max_length=1)
    outputs: list[RequestedOutput] | None = Field(None, max_length=len(DATATYPES))

    def options(self, from_query: Options) -> Options:
        """Return the query's options, overridden by those in `parameters`."""
        given = {name: value for name, value in (self.parameters or {}).items() if name in Options.model_fields}
        return Options.parse(from_query.model_dump() | given)

    def wanted(self) -> dict[OutputName, bool]:
        """Return the outputs to send, each with whether it is to be binary."""
        usual = (self.parameters or {}).get("binary_data_output") is True
        wanted: dict[OutputName, bool] = {}
        for output in self.outputs or [RequestedOutput(name=name) for name in DATATYPES]:
            binary = output.parameters.binary_data if output.parameters else None
            wanted[output.name] = usual if binary is None else binary
        return wanted


class OutputTensor(BaseModel):
    """An output, with a row for each file."""

    name: OutputName
    datatype: str
    shape: list[int]
    parameters: dict[str, int] | None = None
    data: list[str] | list[float] | None = None


class InferenceResponse(BaseModel):
    """The answer to an inference request."""

    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


def unpack(body: bytes, header_length: str | None, max_items: int) -> tuple[InferenceRequest, list[bytes]]:
    """Return the request in a body, and the files that it carries."""
    if header_length is not None and not _BYTE_COUNT.fullmatch(header_length):
        raise MalformedBodyError(f"{HEADER_LENGTH} must be the length in bytes of the JSON that starts the body.")
    split = len(body) if header_length is None else int(header_length)
    if split > len(body):
        raise MalformedBodyError(f"{HEADER_LENGTH} is {split}, and the body has only {len(body)} bytes.")
    if header_length and not split:
        # Triton's raw binary request: the body is the one file.
        media = InputTensor(name="media", datatype="BYTES", shape=[1])
        return InferenceRequest(inputs=[media], parameters={"binary_data_output": True}), [body]
    request = validate(InferenceRequest, parse_json(body[:split]))
    (media,) = request.inputs
    count = math.prod(media.shape)
    check_batch_size(count, max_items)
    size = (media.parameters.binary_data_size if media.parameters else None) or 0
    if size != len(body) - split:
        raise MalformedBodyError(f"binary_data_size is {size}, and {len(body) - split} bytes follow the JSON.")
    files = list(_elements(body, split, count)) if size else media.data or []
    if len(files) != count:
        raise InvalidRequestError(f"The shape of `media` is {media.shape}, which is not how many files it holds.")
    return request, files


def pack(request: InferenceRequest, model: Model, results: Sequence[Result]) -> tuple[bytes, bytes]:
    """Return a response's JSON, and the binary data that follows it."""
    shares = [{each.label: each.probability for each in result.predictions} for result in results]
    values: dict[OutputName, Any] = {
        "label": [result.label or "" for result in results],
        "status": [result.status for result in results],
        "probabilities": [each.get(sign, 0.0) for each in shares for sign in model.signs],
    }
    outputs, binary = [], b""
    for name, in_binary in request.wanted().items():
        shape = [len(results), len(model.signs)] if DATATYPES[name] == "FP32" else [len(results)]
        outputs.append(output := OutputTensor(name=name, datatype=DATATYPES[name], shape=shape))
        if in_binary:
            binary += (data := _as_binary(DATATYPES[name], values[name]))
            output.parameters = {"binary_data_size": len(data)}
        else:
            output.data = values[name]
    response = InferenceResponse(
        model_name=model.identity.name, model_version=str(model.identity.version), id=request.id, outputs=outputs
    )
    # In ASCII, because some clients count the header's length in characters.
    return json.dumps(response.model_dump(exclude_none=True)).encode(), binary


def _elements(body: bytes, offset: int, most: int) -> Iterator[bytes]:
    """Yield the BYTES elements from `offset` on. One too many is enough to show that the shape is wrong."""
    for _ in range(most + 1):
        if offset == len(body):
            return
        start = offset + _LENGTH.size
        offset = start + int.from_bytes(body[offset:start], "little")
        if offset > len(body):
            raise MalformedBodyError("A BYTES element runs past the body's end. Each starts with its 4-byte length.")
        yield body[start:offset]


def _as_binary(datatype: str, values: Any) -> bytes:
    if datatype == "FP32":
        return np.array(values, "<f4").tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values))
