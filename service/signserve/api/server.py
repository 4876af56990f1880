"""One process that answers on a listening socket, and drains when it is told to stop."""

import asyncio
import logging
import multiprocessing
import signal
import socket
import time
from functools import partial
from types import FrameType
from typing import Any

import uvicorn

from signserve.api.accepting import Seat, accept_in_turn
from signserve.api.app import create_app
from signserve.api.breather import Breather
from signserve.api.service import Service

log = logging.getLogger(__name__)

_LARGEST_STREAMED_FRAME = 16_000_000


def answer_on(listener: socket.socket, service: Service, seat: Seat | None) -> None:
    """Runs until stopped, or raises whatever kept the models from loading. A worker among several has a seat."""
    settings = service.settings
    config = uvicorn.Config(
        create_app(service, Breather(service.frames, listener)),
        timeout_keep_alive=settings.keep_alive,
        # The drain is over by the time uvicorn shuts down.
        timeout_graceful_shutdown=1,
        ws_max_size=min(settings.max_body_bytes, _LARGEST_STREAMED_FRAME),
        # Pictures are compressed already.
        ws_per_message_deflate=False,
        proxy_headers=False,
        log_config=None,
        access_log=False,
        server_header=False,
    )
    (_SharingServer(config, service, seat) if seat else _DrainingServer(config, service)).run([listener])
    if service.started.done():
        service.started.result()


class _DrainingServer(uvicorn.Server):
    """uvicorn would close the port at once, and probes could not tell a drain from a crash."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service
        self._deadline_s = 0.0

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self._service.draining:
            log.info("Draining %d request(s)", self._service.in_flight)
            self._deadline_s = time.monotonic() + self._service.settings.drain_timeout
            self._service.draining = True
        elif sig == signal.SIGINT:
            self._deadline_s = 0

    async def on_tick(self, counter: int) -> bool:
        service, supervisor = self._service, multiprocessing.parent_process()
        if supervisor and not supervisor.is_alive():
            self.handle_exit(signal.SIGTERM, None)
        drained = service.draining and (not service.in_flight or time.monotonic() > self._deadline_s)
        return await super().on_tick(counter) or drained or (service.started.done() and not service.loaded)


class _SharingServer(_DrainingServer):
    """Accepts its own connections, in turn with the other workers."""

    def __init__(self, config: uvicorn.Config, service: Service, seat: Seat) -> None:
        super().__init__(config, service)
        self._seat = seat

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        (listener,), state = sockets or [], self.server_state
        protocol: Any = self.config.http_protocol_class
        new_protocol = partial(protocol, config=self.config, server_state=state, app_state=self.lifespan.state)
        self._accepting = asyncio.create_task(accept_in_turn(listener, self._seat, state.connections, new_protocol))

    async def on_tick(self, counter: int) -> bool:
        self._seat.report(len(self.server_state.connections))
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        await super().shutdown(sockets)
