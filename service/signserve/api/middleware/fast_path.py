"""Calls the prediction routes directly. `benchmarks/ablation.py` measures what that gains."""

from collections.abc import Iterable

from fastapi import Request
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from signserve.api.http.paths import route_path


class FastPathMiddleware:
    """Skips FastAPI's routing and injection for the POST routes among `routes`, which must take only a request."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        self._routes = [route for route in routes if isinstance(route, Route) and route.methods == {"POST"}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer the request if it is for one of the routes, and otherwise pass it on."""
        for route in self._routes if scope.get("method") == "POST" else ():
            if match := route.path_regex.match(route_path(scope)):
                scope["path_params"] = match.groupdict()
                response: ASGIApp = await route.endpoint(Request(scope, receive))
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)
