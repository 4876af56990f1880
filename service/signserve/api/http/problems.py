"""Reports errors as RFC 9457 problem details, or in the Open Inference Protocol's own form."""

import logging
from http import HTTPStatus
from typing import Self

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Scope

from signserve.api.http.paths import is_v2
from signserve.api.observability.logs import current_request
from signserve.errors import InvalidRequestError, SignserveError, describe_fields, without_traceback

log = logging.getLogger(__name__)

PROBLEM_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "2"}}


class Problem(BaseModel):
    """An error, as RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="What to change, for people.")

    @classmethod
    def of(cls, error: Exception) -> Self:
        """Describe an exception. One that was not raised on purpose is a 500 that gives nothing away."""
        if isinstance(error, HTTPException):
            status = HTTPStatus(error.status_code)
            code, detail = status.name.lower(), f"{error.detail}. /openapi.json lists the routes."
        elif isinstance(error, SignserveError):
            status, code, detail = HTTPStatus(error.status), error.code, str(error)
        else:
            status, code, detail = HTTPStatus(500), SignserveError.code, "The server failed; its log says why."
        # A detail may quote the client's text, and JSON lets that hold halves of surrogate pairs.
        return cls(title=status.phrase, status=status, code=code, detail=detail.encode(errors="replace").decode())


class InferenceError(BaseModel):
    """An error under `/v2`."""

    error: str


def report_problem(error: Exception, what: str) -> Problem:
    """Describe an exception that will not be raised further, and log it if it was unexpected."""
    if not isinstance(error, SignserveError):
        log.error("%s failed", what, exc_info=error)
    return Problem.of(without_traceback(error))


def answer_errors_as_problems(app: FastAPI) -> None:
    """Make an application answer signserve's errors and its own with `error_response`."""

    async def respond(request: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            error = InvalidRequestError(f"{describe_fields(error.errors())}.")
        return error_response(request.scope, error)

    for kind in (SignserveError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, respond)


def v2_status(status: int) -> int:
    """Return a status as `/v2` gives it: that protocol has only 400 for faults in a request's content."""
    return 400 if status in (415, 422) else status


def error_response(scope: Scope, error: Exception) -> Response:
    """Return the response for an exception, in the form of the request's protocol, and note it for the log."""
    problem = Problem.of(without_traceback(error))
    current_request.get().note(None, problem.code)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem.status)
    if not is_v2(scope):
        return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_TYPE)
    return Response(
        InferenceError(error=problem.detail).model_dump_json(), v2_status(problem.status), headers, "application/json"
    )
