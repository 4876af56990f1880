"""Gives each request an id and a line in the log."""

import logging
import re
import secrets
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signserve.api.observability.logs import RequestContext, current_request
from signserve.errors import OverloadedError

log = logging.getLogger(__name__)

_HEADER = b"x-request-id"
_USABLE_ID = re.compile(rb"[!-~]{1,128}")
_MAX_LOGGED_PATH = 200
_PROBES = ("/healthz", "/readyz", "/metrics", "/live", "/ready")


class AccessLogMiddleware:
    """Sets `current_request`, returns its id as `X-Request-ID`, and logs the request when it ends."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._last_refusal_s = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on, with its context set."""
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        offered = next((value for name, value in scope["headers"] if name == _HEADER), b"")
        context = RequestContext(offered.decode() if _USABLE_ID.fullmatch(offered) else secrets.token_hex(16))
        started, status = perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] in ("http.response.start", "websocket.accept"):
                status = message.get("status", 101)
                message["headers"] = [*message.get("headers", ()), (_HEADER, context.request_id.encode())]
            await send(message)

        token = current_request.set(context)
        try:
            await self._app(scope, receive, send_with_id)
        finally:
            if self._should_log(scope, context, started):
                fields = {
                    "method": scope.get("method", "GET"),
                    # Never the query, where a careless client may have put a key.
                    "path": scope["path"][:_MAX_LOGGED_PATH],
                    "status": status,
                    "model": context.model,
                    "outcome": context.outcome,
                    "duration_ms": round(1000 * (perf_counter() - started), 1),
                }
                log.info("request", extra={"fields": fields})
            current_request.reset(token)

    def _should_log(self, scope: Scope, context: RequestContext, now_s: float) -> bool:
        if context.outcome != OverloadedError.code:
            return not scope["path"].endswith(_PROBES)
        # One a second: logging every refusal would spend the time that refusing is meant to save.
        if is_due := now_s - self._last_refusal_s > 1:
            self._last_refusal_s = now_s
        return is_due
