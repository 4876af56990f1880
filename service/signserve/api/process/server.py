"""Runs uvicorn in one process, and drains it when it is told to stop."""

import asyncio
import logging
import multiprocessing
import signal
import socket
import time
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import uvicorn

from signserve.api.app import create_app
from signserve.api.limits.throttle import OverloadThrottle
from signserve.api.process.balancer import WorkerSlot, accept_balanced
from signserve.api.process.protocol import HeaderTimeoutProtocol
from signserve.api.service import Service
from signserve.errors import SetupError

log = logging.getLogger(__name__)

_LARGEST_STREAMED_FRAME = 16_000_000


def run_server(
    listener: socket.socket, service: Service, slot: WorkerSlot | None = None, beat: Callable[[], None] = lambda: None
) -> None:
    """Serve until stopped, or raise whatever kept the models from loading or made the device fail.

    One worker of several has a slot. The event loop calls `beat` ten times a second, for as long as it is serving.
    """
    settings = service.settings
    config = uvicorn.Config(
        create_app(service, OverloadThrottle(service.executors["image"], listener)),
        http=HeaderTimeoutProtocol,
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
    (_BalancedServer(config, service, slot, beat) if slot else _DrainingServer(config, service)).run([listener])
    if service.started.done():
        service.started.result()
    if failure := _device_failure(service):
        raise SetupError(failure)


def _device_failure(service: Service) -> str | None:
    return service.pipeline.runtime.failure if service.started.done() and service.loaded else None


class _DrainingServer(uvicorn.Server):
    """Keeps the port open while it drains. uvicorn would close it, and probes would take that for a crash."""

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
        if (supervisor and not supervisor.is_alive()) or _device_failure(service):
            self.handle_exit(signal.SIGTERM, None)
        drained = service.draining and (not service.in_flight or time.monotonic() > self._deadline_s)
        return await super().on_tick(counter) or drained or (service.started.done() and not service.loaded)


class _BalancedServer(_DrainingServer):
    """Accepts its connections through the balancer, and gives its supervisor a heartbeat."""

    def __init__(self, config: uvicorn.Config, service: Service, slot: WorkerSlot, beat: Callable[[], None]) -> None:
        super().__init__(config, service)
        self._beat = beat
        self._slot = slot

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        (listener,), state = sockets or [], self.server_state
        protocol: Any = self.config.http_protocol_class
        new_protocol = partial(protocol, config=self.config, server_state=state, app_state=self.lifespan.state)
        self._accepting = asyncio.create_task(accept_balanced(listener, self._slot, state.connections, new_protocol))

    async def on_tick(self, counter: int) -> bool:
        if self._accepting.done():
            # A worker that can no longer accept must end, and not look healthy.
            self._accepting.result()
        self._beat()
        self._slot.report(len(self.server_state.connections))
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        await super().shutdown(sockets)
