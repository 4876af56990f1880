"""Completes the OpenAPI document. `python -m signserve.api.openapi` prints it."""

import json
from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from signserve.api.schema import COMPONENTS
from signserve.api.schema_examples import PROBLEM, RESULT
from signserve.api.streams import Ready, StreamError
from signserve.recognition.stream import StreamResult

DESCRIPTION = """\
The bytes of a body decide its form, never the declared type. `{model}` is `name` or `name:version`.
A key is needed only if the server has any.

Live video goes to the WebSocket `/v1/models/{model}/stream`, which OpenAPI cannot describe. Send it binary images;
it sends `Ready`, `StreamResult` and `StreamError`, which are among the schemas.
"""


def complete_openapi(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def completed() -> dict[str, Any]:
        components = (document := generate())["components"]
        _, messages = models_json_schema(
            [(each, "serialization") for each in (Ready, StreamResult, StreamError)],
            ref_template="#/components/schemas/{model}",
        )
        schemas = components["schemas"] = dict(sorted((messages["$defs"] | components["schemas"] | COMPONENTS).items()))
        schemas["Result"]["examples"], schemas["Problem"]["examples"] = [RESULT], [PROBLEM]
        components["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        return document

    app.openapi = completed  # type: ignore[method-assign]


if __name__ == "__main__":
    from signserve.api.app import create_app
    from signserve.api.service import Service
    from signserve.settings import Settings

    print(json.dumps(create_app(Service(Settings(device="cpu"))).openapi(), indent=2))
