"""signserve's command line with one mechanism taken out, for `benchmarks.ablation`.

python -m benchmarks.servers.ablated fast_path|inline|throttle|supervisor serve [OPTIONS]
"""

import os
import sys

import uvicorn
from fastapi import FastAPI

from signserve import cli
from signserve.api import app, prediction
from signserve.api.limits.throttle import OverloadThrottle
from signserve.api.observability.logs import log_as_json
from signserve.api.process import workers
from signserve.api.service import Service
from signserve.settings import Settings


def one_core_app() -> FastAPI:
    log_as_json("info")
    return app.create_app(Service(Settings(device="cpu"), cores=1))


def serve_with_uvicorns_workers(settings: Settings) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    uvicorn.run(
        "benchmarks.servers.ablated:one_core_app",
        factory=True,
        port=settings.port,
        workers=settings.workers,
        log_config=None,
        access_log=False,
        timeout_worker_healthcheck=120,
    )


if __name__ == "__main__":
    owner, name, replacement = {
        "fast_path": (app, "FastPathMiddleware", lambda inner, routes: inner),
        "inline": (prediction, "LandmarksBody", type(None)),
        "throttle": (OverloadThrottle, "note_refusal", lambda self: None),
        "supervisor": (workers, "serve", serve_with_uvicorns_workers),
    }[sys.argv.pop(1)]
    assert hasattr(owner, name)
    setattr(owner, name, replacement)
    cli.main()
