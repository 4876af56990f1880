"""Describes a route's errors, and the parameters and body of one that reads its request itself."""

from collections.abc import Sequence
from typing import Any

from signserve import errors
from signserve.api.http.problems import PROBLEM_TYPE, v2_status
from signserve.api.openapi import examples
from signserve.recognition.result import Options

type Schema = dict[str, Any]
type Errors = Sequence[type[errors.SignserveError]]


def _ref(name: str) -> Schema:
    return {"schema": {"$ref": f"#/components/schemas/{name}"}}


_FILE = {"schema": {"type": "string", "format": "binary"}}
PREDICT_BODIES = {
    "application/octet-stream": _FILE,
    "multipart/form-data": _ref("PredictForm"),
    "application/json": _ref("JsonBody") | {"examples": examples.JSON_BODIES},
}
BATCH_BODIES = {
    "multipart/form-data": _ref("BatchForm"),
    "application/json": _ref("BatchBody") | {"example": examples.BATCH},
}
INFER_BODIES = {
    "application/json": _ref("InferenceRequest") | {"example": examples.INFERENCE},
    "application/octet-stream": _FILE,
}

PROBE_ERRORS: Errors = [errors.NotReadyError, errors.DrainingError]
MODEL_ERRORS: Errors = [errors.UnauthorisedError, errors.ModelNotFoundError, errors.CheckpointError, *PROBE_ERRORS]
_PREDICTION_ERRORS: Errors = [
    *(errors.EmptyBodyError, errors.MalformedBodyError, errors.UnreadableMediaError, errors.SlowUploadError),
    *(errors.TooLargeError, errors.UnsupportedMediaError, errors.InvalidRequestError, errors.InvalidLandmarksError),
    errors.OverloadedError,
    *MODEL_ERRORS,
]


def operation(raised: Errors, *path_names: str, v2: bool = False) -> Schema:
    """Return the keywords for a route's decorator that describe the errors that it raises.

    `path_names` are the path parameters that the route reads from the request, and does not take as arguments.
    """
    content = {"application/json": _ref("InferenceError")} if v2 else {PROBLEM_TYPE: _ref("Problem")}
    responses: Schema = {"default": {"description": "Any other error.", "content": content}}
    for kind in sorted(raised, key=lambda kind: kind.status):
        status = str(v2_status(kind.status) if v2 else kind.status)
        response = responses.setdefault(status, {"description": "", "content": content})
        response["description"] += f"- {kind.__doc__}\n" if v2 else f"- `{kind.code}`: {kind.__doc__}\n"
        if kind.status == 503:
            response["headers"] = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, "example": examples.PATH[name]}
        for name in path_names
    ]
    # The empty entry says that a server may have no keys.
    security: Schema = {"security": [{"bearer": []}, {"apiKey": []}, {}]} if errors.UnauthorisedError in raised else {}
    return {"responses": responses, "openapi_extra": {"parameters": parameters, **security}}


def prediction_operation(bodies: Schema, *path_names: str, v2: bool = False) -> Schema:
    """Return the keywords of `operation` for a route that predicts, with its bodies and query options."""
    keywords = operation(_PREDICTION_ERRORS, *path_names, v2=v2)
    options = {} if v2 else Options.model_json_schema()["properties"]
    keywords["openapi_extra"]["requestBody"] = {"required": True, "content": bodies}
    keywords["openapi_extra"]["parameters"] += [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in options.items()
    ]
    return keywords
