"""Turns away what must not reach a route, before its body is read and at the least cost."""

import re

from starlette.requests import HTTPConnection
from starlette.routing import get_route_path  # type: ignore[attr-defined]
from starlette.types import ASGIApp, Receive, Scope, Send

from signserve.api.breather import Breather
from signserve.api.problems import contained_problem, error_response, speaks_v2
from signserve.api.service import Service
from signserve.errors import OverloadedError, SignserveError

# Every other route, present or future, needs a key if the server has any.
_OPEN = re.compile(r"/(healthz|readyz|metrics|docs|openapi\.json|static/.*|v2/health/\w+|v2/models/.+/ready)?")


class Gate:
    def __init__(self, app: ASGIApp, service: Service, breather: Breather | None) -> None:
        self._app = app
        self._service = service
        self._breather = breather

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A stream is refused in its own way, after the handshake.
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        service, predicts = self._service, scope["method"] == "POST"
        try:
            if service.keys.required and (predicts or not _OPEN.fullmatch(get_route_path(scope))):
                service.keys.check(HTTPConnection(scope))
            if predicts:
                service.check_not_draining()
                service.frames.check_room()
        except SignserveError as error:
            if predicts:
                service.metrics.count_error(None, error.code, "v2" if speaks_v2(scope) else "http")
            if self._breather and isinstance(error, OverloadedError):
                self._breather.note_refusal()
            return await error_response(scope, error)(scope, receive, send)

        service.in_flight += predicts
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            # Answered here, so that even a 500 carries the CORS headers and the request's id.
            contained_problem(error, "A request")
            await error_response(scope, error)(scope, receive, send)
        finally:
            service.in_flight -= predicts
