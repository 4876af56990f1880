"""Refuses a request before its body is read, which is when refusing costs least."""

import asyncio
import re
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signserve.api.http.bodies import starts_as_photo
from signserve.api.http.paths import is_v2, route_path
from signserve.api.http.problems import error_response, report_problem
from signserve.api.limits.clients import client_of
from signserve.api.limits.throttle import OverloadThrottle
from signserve.api.service import Service
from signserve.errors import OverloadedError, SignserveError

# Every POST, and every other route, present or future, needs a key if the server has any.
_OPEN = re.compile(r"/(healthz|readyz|metrics|docs|openapi\.json|static/.*|v2/health/\w+|v2/models/.+/ready)?")
_LONGEST_WAIT_FOR_BODY_S = 0.5


class AdmissionMiddleware:
    """Checks the key, and refuses predictions in a drain and photos in an overload. It answers any error below it."""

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
                if not service.executors["image"].has_room(client_of(scope)):
                    receive = await self._refuse_if_photo(scope, receive)
        except SignserveError as error:
            if predicts:
                service.metrics.count_error(None, error.code, "v2" if is_v2(scope) else "http")
            return await self._answer(error, scope, receive, send)

        service.in_flight += predicts
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            # Answered here, so that even a 500 carries the CORS headers and the request's id.
            report_problem(error, "A request")
            await self._answer(error, scope, receive, send)
        finally:
            service.in_flight -= predicts

    async def _refuse_if_photo(self, scope: Scope, receive: Receive) -> Receive:
        """Raise if the body starts as a photo for which there is no room, or return a `receive` that starts again.

        Any other body may be a clip, so its own queue decides once it has been read.
        """
        peeked: list[Message] = []
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_FOR_BODY_S):
                peeked.append(await receive())
        if peeked and starts_as_photo(peeked[0].get("body", b"")):
            self._service.executors["image"].check_room(client_of(scope))
        self._service.check_not_draining()

        async def replay() -> Message:
            return peeked.pop() if peeked else await receive()

        return replay

    async def _answer(self, error: Exception, scope: Scope, receive: Receive, send: Send) -> None:
        if self._throttle and isinstance(error, OverloadedError):
            self._throttle.note_refusal()
        await error_response(scope, error)(scope, receive, send)
