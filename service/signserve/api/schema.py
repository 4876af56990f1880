"""OpenAPI for what the routes read by themselves, which FastAPI therefore cannot see."""

from typing import Any

from signserve.api.problems import PROBLEM_TYPE, Problem
from signserve.recognition.result import Options


def _object(optional: dict[str, Any] | None = None, **required: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _array(items: Any, **bounds: int) -> dict[str, Any]:
    return {"type": "array", "items": items, **bounds}


_FILE = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "description": "Base64, or a data URL."}
_NUMBER = {"type": "number"}
_SIDE = {"type": "integer", "minimum": 1}
_POINT = {"oneOf": [_array(_NUMBER, minItems=3, maxItems=3), _object(x=_NUMBER, y=_NUMBER, z=_NUMBER)]}
_HAND = _object(landmarks=_array(_POINT, minItems=21, maxItems=21))
_JSON_ITEM = {
    "oneOf": [
        _object(image=_BASE64),
        _object(clip=_BASE64),
        _object({"fps": _NUMBER, "times_s": _array(_NUMBER)}, frames=_array(_BASE64, minItems=1)),
        _object(hands=_array(_HAND, maxItems=2), width=_SIDE, height=_SIDE),
    ]
}


def _operation(bodies: dict[str, Any]) -> dict[str, Any]:
    options = Options.model_json_schema()["properties"]
    return {
        "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in options.items()],
        "requestBody": {
            "required": True,
            "content": {kind: {"schema": each} for kind, each in bodies.items()},
        },
    }


PREDICT = _operation(
    {
        "application/octet-stream": _FILE,
        "multipart/form-data": _object({"fps": _NUMBER}, file={"oneOf": [_FILE, _array(_FILE)]}),
        "application/json": _JSON_ITEM,
    }
)
PREDICT_BATCH = _operation(
    {
        "multipart/form-data": _object(file=_array(_FILE)),
        "application/json": _object(items=_array(_JSON_ITEM)),
    }
)
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "default": {"description": "An error", "content": {PROBLEM_TYPE: {"schema": Problem.model_json_schema()}}}
}
