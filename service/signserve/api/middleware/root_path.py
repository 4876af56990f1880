"""Tells the application of the prefix that a proxy serves it under."""

from starlette.types import ASGIApp, Receive, Scope, Send


class RootPathMiddleware:
    """Sets each request's root path, so that it is answered with or without the prefix.

    uvicorn's own option would add the prefix a second time to a path that has it, and Ray Serve does not take it.
    """

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app = app
        self._root_path = root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on, with the root path set."""
        scope["root_path"] = self._root_path
        await self._app(scope, receive, send)
