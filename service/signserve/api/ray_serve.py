"""The same application on Ray Serve, from the `ray` extra: `serve run signserve.api.ray_serve:build`."""

import logging
import os
import threading
import time
from typing import Any

# Read when a cluster starts. One that is already running keeps its own setting.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

from ray import serve

from signserve.api.app import create_app
from signserve.api.service import Service
from signserve.runtime import Runtime
from signserve.settings import Settings

# Above the service's own bounds, so that it is the service that refuses, with its 503 and Retry-After.
_MAX_REQUESTS = 1024


def build(arguments: dict[str, Any]) -> Any:
    """Return the deployment. `replicas` counts them, `cores` and `gpus` are for each, and the rest are settings."""
    options = dict(arguments)
    replicas, cores, gpus = int(options.pop("replicas", 2)), int(options.pop("cores", 1)), float(options.pop("gpus", 0))

    def warm_app() -> Any:
        # Ray sends a replica no traffic until this returns.
        service = Service(Settings.from_options(**options), cores)
        service.start()
        runtime = service.started.result().runtime
        threading.Thread(target=_exit_after_failure, args=(runtime,), daemon=True).start()
        return create_app(service)

    deployment = serve.deployment(
        serve.ingress(warm_app)(),
        name="signserve",
        num_replicas=replicas,
        max_ongoing_requests=_MAX_REQUESTS,
        ray_actor_options={"num_cpus": cores, "num_gpus": gpus},
    )
    return deployment.bind()


def _exit_after_failure(runtime: Runtime) -> None:
    """End this replica once its GPU has failed, so that Ray replaces it."""
    while not runtime.failure:
        time.sleep(1)
    logging.getLogger(__name__).error("%s", runtime.failure)
    os._exit(1)
