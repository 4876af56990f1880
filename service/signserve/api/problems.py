"""Errors as RFC 9457 problem details, or in the Open Inference Protocol's own form."""

import json
import logging
from http import HTTPStatus
from typing import Self

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.routing import get_route_path  # type: ignore[attr-defined]
from starlette.types import Scope

from signserve.api.logs import current_visit
from signserve.errors import SignserveError

log = logging.getLogger(__name__)

PROBLEM_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "2"}}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="What to change, for people.")

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, HTTPException):
            status = HTTPStatus(error.status_code)
            code, detail = status.name.lower(), f"{error.detail}. /openapi.json lists the routes."
        elif isinstance(error, SignserveError):
            status, code, detail = HTTPStatus(error.status), error.code, str(error)
        else:
            status, code, detail = (
                HTTPStatus(500),
                SignserveError.code,
                "The server failed; its log says why.",
            )
        # A detail may quote the client's text, and JSON lets that hold halves of surrogate pairs.
        return cls(title=status.phrase, status=status, code=code, detail=detail.encode(errors="replace").decode())


def contained_problem(error: Exception, what: str) -> Problem:
    """For an error that goes no further, so that the server would never log it."""
    if not isinstance(error, SignserveError):
        log.error("%s failed", what, exc_info=error)
    return Problem.of(error)


def answer_errors_as_problems(app: FastAPI) -> None:
    async def respond(request: Request, error: Exception) -> Response:
        return error_response(request.scope, error)

    for kind in (SignserveError, HTTPException):
        app.add_exception_handler(kind, respond)


def speaks_v2(scope: Scope) -> bool:
    return f"{get_route_path(scope)}/".startswith("/v2/")


def v2_status(status: int) -> int:
    """That protocol has one status for whatever is wrong with a request's content."""
    return 400 if status in (415, 422) else status


def error_response(scope: Scope, error: Exception) -> Response:
    problem = Problem.of(error)
    current_visit.get().note(None, problem.code)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem.status)
    if not speaks_v2(scope):
        return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_TYPE)
    return Response(json.dumps({"error": problem.detail}), v2_status(problem.status), headers, "application/json")
