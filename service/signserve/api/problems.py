"""Errors as RFC 9457 problem details."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from signserve.errors import NotReadyError, SignserveError

log = logging.getLogger(__name__)

PROBLEM_TYPE = "application/problem+json"


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="What to change, for people.")

    @classmethod
    def of(cls, error: Exception) -> "Problem":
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
    """For an error that fails one item or frame and goes no further, so that the server would never log it."""
    if not isinstance(error, SignserveError):
        log.error("%s failed", what, exc_info=error)
    return Problem.of(error)


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (SignserveError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(_request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        headers = error.headers
    elif isinstance(error, NotReadyError):
        headers = {"Retry-After": "2"}
    problem = Problem.of(error)
    return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_TYPE)
