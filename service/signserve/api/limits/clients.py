"""Names the parties among which a worker shares out its capacity."""

from typing import NamedTuple

from starlette.types import Scope


class Client(NamedTuple):
    """All the requests of one API key, or all its streams. On a server without keys, everyone has the same key."""

    key: bytes | None
    is_stream: bool


def client_of(scope: Scope) -> Client:
    """Return the client of a request or a WebSocket whose key has been checked."""
    return Client(scope.get("auth"), scope["type"] == "websocket")
