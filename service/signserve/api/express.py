"""Takes predictions straight to their functions, which have no use for FastAPI's injection or its inner layers."""

from collections.abc import Iterable

from fastapi import Request
from starlette.routing import BaseRoute, Route, get_route_path  # type: ignore[attr-defined]
from starlette.types import ASGIApp, Receive, Scope, Send


class Express:
    """Of `routes`, it takes those for POST, whose functions must turn a request into a response."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        self._routes = [route for route in routes if isinstance(route, Route) and route.methods == {"POST"}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            path = get_route_path(scope)
            for route in self._routes:
                if match := route.path_regex.match(path):
                    scope["path_params"] = match.groupdict()
                    response = await route.endpoint(Request(scope, receive))
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)
