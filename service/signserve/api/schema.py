"""OpenAPI for what the routes read by themselves, which FastAPI therefore cannot see."""

from collections.abc import Sequence
from typing import Any

from signserve import errors
from signserve.api.problems import PROBLEM_TYPE, Problem, v2_status
from signserve.api.schema_examples import BATCH, INFERENCE, JSON_BODIES
from signserve.api.tensors import DATATYPES, HEADER_LENGTH
from signserve.recognition.result import Options

type Schema = dict[str, Any]


def _object(optional: Schema | None = None, **required: Any) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _array(items: Any, **bounds: int) -> Schema:
    return {"type": "array", "items": items, **bounds}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


_TEXT = {"type": "string"}
_FILE = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "description": "A file in base64, or a data URL."}
_NUMBER = {"type": "number"}
_POSITIVE = {"type": "integer", "minimum": 1}
_POINT = {"oneOf": [_array(_NUMBER, minItems=3, maxItems=3), _object(x=_NUMBER, y=_NUMBER, z=_NUMBER)]}
_HAND = _object(
    {"handedness": {"enum": ["left", "right", None]}, "score": _NUMBER},
    landmarks=_array(_POINT, minItems=21, maxItems=21),
)
_BODIES = {
    "ImageBody": _object(image=_BASE64),
    "ClipBody": _object(clip=_BASE64),
    "FramesBody": _object({"fps": _NUMBER, "times_s": _array(_NUMBER)}, frames=_array(_BASE64, minItems=1)),
    "LandmarksBody": _object(hands=_array(_HAND, maxItems=2), width=_POSITIVE, height=_POSITIVE),
}
_MEDIA = _object(
    name={"const": "media"},
    datatype={"const": "BYTES"},
    shape=_array(_POSITIVE, maxItems=2),
    data=_array(_BASE64, minItems=1),
)
COMPONENTS = _BODIES | {
    "JsonBody": {"oneOf": [_named(name) for name in _BODIES]},
    "InferenceRequest": _object(
        {"id": _TEXT, "parameters": {"type": "object"}, "outputs": _array(_object(name={"enum": [*DATATYPES]}))},
        inputs=_array(_MEDIA, minItems=1, maxItems=1),
    ),
    "InferenceError": _object(error=_TEXT),
    "Problem": Problem.model_json_schema(),
}
_PATH_EXAMPLES = {"model": "asl-alphabet", "name": "asl-alphabet", "version": "1"}
_NEEDS_ANY_KEY: Schema = {"security": [{"bearer": []}, {"apiKey": []}, {}]}

type Errors = Sequence[type[errors.SignserveError]]
PROBE_ERRORS: Errors = [errors.NotReadyError, errors.DrainingError]
MODEL_ERRORS: Errors = [errors.UnauthorisedError, errors.ModelNotFoundError, errors.CheckpointError, *PROBE_ERRORS]
_PREDICTION_ERRORS: Errors = [
    errors.EmptyBodyError,
    errors.MalformedBodyError,
    errors.UnreadableMediaError,
    errors.SlowUploadError,
    errors.TooLargeError,
    errors.UnsupportedMediaError,
    errors.InvalidRequestError,
    errors.InvalidLandmarksError,
    errors.OverloadedError,
    *MODEL_ERRORS,
]


def operation(raised: Errors, *path_names: str, v2: bool = False) -> Schema:
    content = {"application/json" if v2 else PROBLEM_TYPE: {"schema": _named("InferenceError" if v2 else "Problem")}}
    responses: Schema = {"default": {"description": "Any other error.", "content": content}}
    for kind in sorted(raised, key=lambda kind: kind.status):
        response = responses.setdefault(str(v2_status(kind.status) if v2 else kind.status), {"description": ""})
        response["content"] = content
        response["description"] += f"- {kind.__doc__}\n" if v2 else f"- `{kind.code}`: {kind.__doc__}\n"
        if kind.status == 503:
            response["headers"] = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _TEXT, "example": _PATH_EXAMPLES[name]}
        for name in path_names
    ]
    security = _NEEDS_ANY_KEY if errors.UnauthorisedError in raised else {}
    return {"responses": responses, "parameters": parameters, **security}


def _prediction(bodies: Schema, *path_names: str, v2: bool = False) -> Schema:
    described = operation(_PREDICTION_ERRORS, *path_names, v2=v2)
    options = {} if v2 else Options.model_json_schema()["properties"]
    described["parameters"] += [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in options.items()
    ]
    return described | {"requestBody": {"required": True, "content": bodies}}


def predict(*path_names: str) -> Schema:
    bodies = {
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {"schema": _object({"fps": _NUMBER}, file=_array(_FILE, minItems=1))},
        "application/json": {"schema": _named("JsonBody"), "examples": JSON_BODIES},
    }
    return _prediction(bodies, *path_names)


def predict_batch() -> Schema:
    bodies = {
        "multipart/form-data": {"schema": _object(file=_array(_FILE, minItems=1))},
        "application/json": {"schema": _object(items=_array(_named("JsonBody"), minItems=1)), "example": BATCH},
    }
    return _prediction(bodies, "model")


def infer(*path_names: str) -> Schema:
    bodies = {
        "application/json": {"schema": _named("InferenceRequest"), "example": INFERENCE},
        "application/octet-stream": {
            "schema": _FILE | {"description": f"JSON of {HEADER_LENGTH} bytes, then tensors."}
        },
    }
    return _prediction(bodies, *path_names, v2=True)
