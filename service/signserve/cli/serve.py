"""The commands `signserve serve` and `signserve fetch`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from signserve.cli.options import given_settings


def serve(context: Context) -> None:
    """Start the HTTP service. Each option is also a variable, such as SIGNSERVE_PORT."""
    # Each request has one thread. NumPy would start a pool for every core of the host, in every worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from signserve.api.process.workers import serve
    from signserve.settings import Settings

    serve(Settings.from_options(**given_settings(context)))


def fetch(
    context: Context,
    wheel: Annotated[
        Path | None,
        Option("--from", metavar="FILE", description="A mediapipe 0.10.21 wheel, instead of a download."),
    ] = None,
    convert: Annotated[bool, Option("--convert", description="Also convert them and the models for the CPU.")] = False,
) -> None:
    """Get the hand networks now, instead of on first use."""
    from signserve.hands.detection.weights import hand_weights
    from signserve.settings import Settings

    settings = Settings.from_options(**given_settings(context))
    hand_weights(settings.cache_dir, wheel)
    if convert:
        from signserve.recognition.pipeline import Pipeline
        from signserve.registry.registry import Registry
        from signserve.runtime import open_runtime

        runtime = open_runtime("cpu", settings.cache_dir)
        Pipeline(settings, runtime)
        Registry(settings, runtime).load_defaults()
    print(f"The hand networks are cached in {settings.cache_dir}")
