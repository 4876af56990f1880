"""Refuses a request before its body is read, which is when refusing costs least."""

import re

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from signserve.api.http.paths import is_v2, route_path
from signserve.api.http.problems import error_response, report_problem
from signserve.api.limits.throttle import OverloadThrottle
from signserve.api.service import Service
from signserve.errors import OverloadedError, SignserveError

# Every POST, and every other route, present or future, needs a key if the server has any.
_OPEN = re.compile(r"/(healthz|readyz|metrics|docs|openapi\.json|static/.*|v2/health/\w+|v2/models/.+/ready)?")


class AdmissionMiddleware:
    """Checks the key, and refuses predictions in a drain or an overload. It answers any error below it."""

    def __init__(self, app: ASGIApp, service: Service, throttle: OverloadThrottle | None) -> None:
        self._app = app
        self._service = service
        self._throttle = throttle

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse the request, or pass it on and count it as in flight."""
        # A stream is refused in its own way, after the handshake.
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        service, predicts = self._service, scope["method"] == "POST"
        try:
            if service.keys.required and (predicts or not _OPEN.fullmatch(route_path(scope))):
                service.keys.check(HTTPConnection(scope))
            if predicts:
                service.check_not_draining()
                service.executors["image"].check_room()
        except SignserveError as error:
            if predicts:
                service.metrics.count_error(None, error.code, "v2" if is_v2(scope) else "http")
            if self._throttle and isinstance(error, OverloadedError):
                self._throttle.note_refusal()
            return await error_response(scope, error)(scope, receive, send)

        service.in_flight += predicts
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            # Answered here, so that even a 500 carries the CORS headers and the request's id.
            report_problem(error, "A request")
            await error_response(scope, error)(scope, receive, send)
        finally:
            service.in_flight -= predicts
