"""One process that answers on a listening socket, and drains when it is told to stop."""

import logging
import multiprocessing
import signal
import socket
import time
from types import FrameType

import uvicorn

from signserve.api.app import create_app
from signserve.api.breather import Breather
from signserve.api.service import Service

log = logging.getLogger(__name__)

_LARGEST_STREAMED_FRAME = 16_000_000


def answer_on(listener: socket.socket, service: Service) -> None:
    """Runs until stopped, or raises whatever kept the models from loading."""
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
    _DrainingServer(config, service).run([listener])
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
