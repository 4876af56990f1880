"""Adds to the OpenAPI document the schemas that no route's signature mentions."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from signserve.api.openapi.examples import PROBLEM, RESULT

DESCRIPTION = """\
The bytes of a body decide its form, never the declared type. `{model}` is `name` or `name:version`.
A key is needed only if the server has any.

Live video goes to the WebSocket `/v1/models/{model}/stream`, which OpenAPI cannot describe. Send it binary images;
it sends `Ready`, `StreamResult` and `StreamError`, which are among the schemas.
"""


def complete_openapi(app: FastAPI, received: list[Any], sent: list[Any]) -> None:
    """Make `app.openapi` include the schemas of these bodies and messages, and the ways to send a key."""
    generate = app.openapi

    @cache
    def completed() -> dict[str, Any]:
        components = (document := generate())["components"]
        _, extra = TypeAdapter.json_schemas(
            [
                *((each, "validation", TypeAdapter(each)) for each in received),
                *((each, "serialization", TypeAdapter(each)) for each in sent),
            ],
            ref_template="#/components/schemas/{model}",
        )
        schemas = components["schemas"] = dict(sorted((extra["$defs"] | components["schemas"]).items()))
        schemas["Result"]["examples"], schemas["Problem"]["examples"] = [RESULT], [PROBLEM]
        components["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        return document

    app.openapi = completed  # type: ignore[method-assign]
