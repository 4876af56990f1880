"""Builds the ASGI application from the routes and the middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from signserve import __version__
from signserve.api.http.bodies import BatchBody, BatchForm, PredictForm
from signserve.api.http.problems import InferenceError, Problem, answer_errors_as_problems
from signserve.api.limits.throttle import OverloadThrottle
from signserve.api.middleware.access_log import AccessLogMiddleware
from signserve.api.middleware.admission import AdmissionMiddleware
from signserve.api.middleware.fast_path import FastPathMiddleware
from signserve.api.middleware.root_path import RootPathMiddleware
from signserve.api.openapi.document import DESCRIPTION, complete_openapi
from signserve.api.routes import pages, predictions, status, streams
from signserve.api.service import Service
from signserve.api.v2 import routes as v2
from signserve.api.v2.tensors import HEADER_LENGTH, InferenceRequest
from signserve.recognition.bodies import JsonBody
from signserve.recognition.result import StreamResult


def create_app(service: Service, throttle: OverloadThrottle | None = None) -> FastAPI:
    """Return the application for a service, which it starts when the server does."""

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield

    app = FastAPI(
        title="signserve",
        summary="Recognises sign-language signs.",
        version=__version__,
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
    for part in (predictions, streams, status, v2, pages):
        app.include_router(part.router)
    answer_errors_as_problems(app)
    complete_openapi(
        app,
        received=[JsonBody, PredictForm, BatchForm, BatchBody, InferenceRequest],
        sent=[Problem, InferenceError, streams.Ready, streams.StreamError, StreamResult],
    )

    # A request meets these from the last to the first. So refusals carry CORS headers, and a preflight needs no key.
    app.add_middleware(FastPathMiddleware, [*predictions.router.routes, *v2.router.routes])
    app.add_middleware(AdmissionMiddleware, service, throttle)
    if service.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Server-Timing", "X-Request-ID", HEADER_LENGTH],
        )
    app.add_middleware(AccessLogMiddleware)
    if service.settings.root_path:
        app.add_middleware(RootPathMiddleware, service.settings.root_path)
    return app
