"""Turns away what must not reach a route, before its body is read and at the least cost."""

import asyncio
import re
import time

from starlette.requests import HTTPConnection
from starlette.routing import get_route_path  # type: ignore[attr-defined]
from starlette.types import ASGIApp, Receive, Scope, Send

from signserve.api.problems import contained_problem, error_response, speaks_v2
from signserve.api.service import Service
from signserve.errors import OverloadedError, SignserveError

# Every other route, present or future, needs a key if the server has any.
_OPEN = re.compile(r"/(healthz|readyz|metrics|docs|openapi\.json|static/.*|v2/health/\w+|v2/models/.+/ready)?")
_LONGEST_PAUSE_S = 0.015


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._pausing = False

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
            if isinstance(error, OverloadedError) and not self._pausing:
                self._pausing = True
                asyncio.get_running_loop().call_later(0.001, self._pause)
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

    def _pause(self) -> None:
        """Blocks the event loop on purpose, while the queue is full and so no thread waits on it.

        Woken for each packet, it would keep pushing the networks out of the processor's caches. After a pause it
        refuses all that came meanwhile at one go.
        """
        time.sleep(min(max(0, self._service.frames.likely_wait_s / 2), _LONGEST_PAUSE_S))
        self._pausing = False
