"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from signserve.api import inference_protocol, pages, predictions, status, streams
from signserve.api.breather import Breather
from signserve.api.express import Express
from signserve.api.gate import Gate
from signserve.api.openapi import DESCRIPTION, complete_openapi
from signserve.api.problems import answer_errors_as_problems
from signserve.api.root_path import RootPathMiddleware
from signserve.api.service import Service
from signserve.api.tensors import HEADER_LENGTH
from signserve.api.tracing import Tracing


def create_app(service: Service, breather: Breather | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield

    app = FastAPI(
        title="signserve",
        summary="Recognises sign-language signs.",
        version=version("signserve"),
        description=DESCRIPTION,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
        # FastAPI's own pages make the reader's browser load scripts from a CDN; see `pages`.
        docs_url=None,
        redoc_url=None,
        # The service sends no telemetry, whatever OpenTelemetry variables a cluster injects.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    for part in (predictions, streams, status, inference_protocol, pages):
        app.include_router(part.router)
    answer_errors_as_problems(app)
    complete_openapi(app)

    # Each wraps those before it, so the gate's refusals carry CORS headers, and a preflight never meets the gate.
    app.add_middleware(Express, [*predictions.router.routes, *inference_protocol.router.routes])
    app.add_middleware(Gate, service, breather)
    if service.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Server-Timing", "X-Request-ID", HEADER_LENGTH],
        )
    app.add_middleware(Tracing)
    if service.settings.root_path:
        app.add_middleware(RootPathMiddleware, service.settings.root_path)
    return app
