"""Reads a request's path as the router does."""

from starlette.types import Scope


def route_path(scope: Scope) -> str:
    """Return a request's path without the root path, which is what routes are matched against."""
    path: str = scope["path"]
    root_path = scope.get("root_path", "")
    return path.removeprefix(root_path) if f"{path}/".startswith(f"{root_path}/") else path


def is_v2(scope: Scope) -> bool:
    """Return whether a request is for the Open Inference Protocol."""
    return f"{route_path(scope)}/".startswith("/v2/")
