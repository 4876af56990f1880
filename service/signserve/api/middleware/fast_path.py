"""Calls the prediction routes directly. `benchmarks/ablation.py` measures what that gains."""

import inspect
from collections.abc import Iterable

from fastapi import Request, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from signserve.api.http.paths import route_path


class FastPathMiddleware:
    """Skips FastAPI's routing for each POST route among `routes` that turns a request into a response."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        self._routes = [route for route in routes if isinstance(route, Route) and _needs_no_injection(route)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer the request if it is for one of the routes, and otherwise pass it on."""
        for route in self._routes if scope.get("method") == "POST" else ():
            if match := route.path_regex.match(route_path(scope)):
                scope["path_params"] = match.groupdict()
                response: ASGIApp = await route.endpoint(Request(scope, receive))
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)


def _needs_no_injection(route: Route) -> bool:
    types = inspect.get_annotations(route.endpoint)
    return route.methods == {"POST"} and types == {"request": Request, "return": Response}
