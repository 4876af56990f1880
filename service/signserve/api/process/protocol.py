"""uvicorn's HTTP protocol, with a time limit on a request's headers."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HeaderTimeoutProtocol(HttpToolsProtocol):
    """Closes a connection that has gone for `--keep-alive` seconds without a request being served.

    uvicorn starts its own timer only after a response, and stops it at the next byte. A client could therefore hold a
    connection for ever by sending nothing, half of its headers, or the rest of a body that has been refused.
    """

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start waiting for the first request."""
        super().connection_made(transport)
        self._start_timer()

    def on_headers_complete(self) -> None:
        """Stop waiting. A body and a stream have timeouts of their own."""
        self._timer.cancel()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        """Start waiting for the next request, unless it has come already."""
        super().on_response_complete()
        if self.cycle.response_complete and not self.transport.is_closing():
            self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop waiting."""
        self._timer.cancel()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self._timer = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)
