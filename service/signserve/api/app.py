"""The ASGI application, and the server that runs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from signserve.api import predictions, status, streams
from signserve.api.problems import answer_errors_as_problems
from signserve.api.service import Service
from signserve.settings import Settings

_LARGEST_STREAMED_FRAME = 16_000_000


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield

    app = FastAPI(
        title="signserve",
        summary="Recognises sign-language signs.",
        version=version("signserve"),
        lifespan=lifespan,
        root_path=service.settings.root_path,
        # FastAPI's own pages make the reader's browser load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        # The service sends no telemetry, whatever OpenTelemetry variables a cluster injects.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    app.include_router(predictions.router)
    app.include_router(streams.router)
    app.include_router(status.router)
    answer_errors_as_problems(app)
    return app


def serve(settings: Settings) -> None:
    """Runs until stopped, or raises whatever kept the models from loading."""
    service = Service(settings)
    server = uvicorn.Server(
        uvicorn.Config(
            create_app(service),
            host=settings.host,
            port=settings.port,
            timeout_keep_alive=settings.keep_alive,
            ws_max_size=min(settings.max_body_bytes, _LARGEST_STREAMED_FRAME),
            # Pictures are compressed already.
            ws_per_message_deflate=False,
            log_config=None,
            access_log=False,
            server_header=False,
        )
    )

    def stop_unless_ready(_started: object) -> None:
        if not service.ready:
            server.should_exit = True

    service.started.add_done_callback(stop_unless_ready)
    server.run()
    if service.started.done():
        service.started.result()
