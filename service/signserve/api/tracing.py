"""Gives each request an id and a line in the log."""

import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signserve.api.logs import Visit, current_visit
from signserve.errors import OverloadedError

log = logging.getLogger(__name__)

_HEADER = b"x-request-id"
_PROBES = ("/healthz", "/readyz", "/metrics", "/live", "/ready")


class Tracing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._last_refusal_s = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        visit = Visit.with_id(next((value for name, value in scope["headers"] if name == _HEADER), b""))
        started, status = perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] in ("http.response.start", "websocket.accept"):
                status = message.get("status", 101)
                message["headers"] = [*message.get("headers", ()), (_HEADER, visit.request_id.encode())]
            await send(message)

        token = current_visit.set(visit)
        try:
            await self._app(scope, receive, send_with_id)
        finally:
            if self._is_worth_a_line(scope, visit, started):
                fields = {
                    "method": scope.get("method", "GET"),
                    # Never the query, where a careless client may have put a key.
                    "path": scope["path"][:200],
                    "status": status,
                    "model": visit.model,
                    "outcome": visit.outcome,
                    "duration_ms": round(1000 * (perf_counter() - started), 1),
                }
                log.info("request", extra={"fields": fields})
            current_visit.reset(token)

    def _is_worth_a_line(self, scope: Scope, visit: Visit, now_s: float) -> bool:
        if visit.outcome != OverloadedError.code:
            return not scope["path"].endswith(_PROBES)
        # One a second: logging every refusal would spend the time that refusing is meant to save.
        if is_due := now_s - self._last_refusal_s > 1:
            self._last_refusal_s = now_s
        return is_due
