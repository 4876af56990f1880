"""The Open Inference Protocol's requests and responses, in JSON and with Triton's binary-data extension."""

import json
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from signserve.api.bodies import check_batch_size, from_base64, parse_json
from signserve.errors import InvalidRequestError, MalformedBodyError, describe_fields
from signserve.recognition.model import Model
from signserve.recognition.result import Options, Result

HEADER_LENGTH = "Inference-Header-Content-Length"

OutputName = Literal["label", "status", "probabilities"]
DATATYPES: dict[OutputName, str] = {"label": "BYTES", "status": "BYTES", "probabilities": "FP32"}
_LENGTH = struct.Struct("<I")


class _InputParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0)


class _Input(BaseModel):
    name: Literal["media"]
    datatype: Literal["BYTES"]
    shape: list[Annotated[int, Field(ge=1, le=1_000_000)]] = Field(max_length=2)
    parameters: _InputParameters | None = None
    data: list[str | list[str]] | None = Field(None, description="Each file in base64.")


class _OutputParameters(BaseModel):
    binary_data: bool | None = None
    # Triton's classification extension would change what the output means.
    classification: Literal[0] = 0


class _Output(BaseModel):
    name: OutputName
    parameters: _OutputParameters | None = None


class InferenceRequest(BaseModel):
    id: str | None = Field(None, max_length=1000)
    parameters: dict[str, Any] | None = Field(None, description="`rotate` and `fps` apply; see /v1.")
    inputs: list[_Input] = Field(min_length=1, max_length=1)
    outputs: list[_Output] | None = Field(None, max_length=len(DATATYPES))

    def options(self, from_query: Options) -> Options:
        given = {name: value for name, value in (self.parameters or {}).items() if name in Options.model_fields}
        return Options.parse(from_query.model_dump() | given)

    def wanted(self) -> dict[OutputName, bool]:
        """The outputs, and whether each is to be binary."""
        usual = (self.parameters or {}).get("binary_data_output") is True
        wanted: dict[OutputName, bool] = {}
        for output in self.outputs or [_Output(name=name) for name in DATATYPES]:
            binary = output.parameters.binary_data if output.parameters else None
            wanted[output.name] = usual if binary is None else binary
        return wanted


class OutputTensor(BaseModel):
    name: OutputName
    datatype: str
    shape: list[int]
    parameters: dict[str, int] | None = None
    data: list[str] | list[float] | None = None


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


class Unpacked(NamedTuple):
    request: InferenceRequest
    files: list[bytes]


def unpack(body: bytes, header_length: str | None, max_items: int) -> Unpacked:
    if header_length is not None and not (
        header_length.isascii() and header_length.isdigit() and len(header_length) < 19
    ):
        raise MalformedBodyError(f"{HEADER_LENGTH} must be the length in bytes of the JSON that starts the body.")
    split = len(body) if header_length is None else int(header_length)
    if split > len(body):
        raise MalformedBodyError(f"{HEADER_LENGTH} is {split}, and the body has only {len(body)} bytes.")
    if header_length and not split:
        # Triton's raw binary request: the body is the one file.
        media = _Input(name="media", datatype="BYTES", shape=[1])
        return Unpacked(InferenceRequest(inputs=[media], parameters={"binary_data_output": True}), [body])
    try:
        request = InferenceRequest.model_validate(parse_json(body[:split]))
    except ValidationError as error:
        raise InvalidRequestError(f"{describe_fields(error.errors())}.") from None

    (media,) = request.inputs
    count = math.prod(media.shape)
    check_batch_size(count, max_items)
    size = (media.parameters.binary_data_size if media.parameters else None) or 0
    if size != len(body) - split:
        raise MalformedBodyError(f"binary_data_size is {size}, and {len(body) - split} bytes follow the JSON.")
    if size:
        files = list(_elements(body, split, count))
    else:
        texts = [text for row in media.data or [] for text in ([row] if isinstance(row, str) else row)]
        files = [from_base64("data", text) for text in texts]
    if len(files) != count:
        raise InvalidRequestError(f"The shape of `media` is {media.shape}, which is not how many files it holds.")
    return Unpacked(request, files)


def pack(request: InferenceRequest, model: Model, results: Sequence[Result]) -> tuple[bytes, bytes]:
    """The JSON, and the binary data that follows it."""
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
    """Each is its length in four bytes, then itself. One too many is enough to show that the shape is wrong."""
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
