"""`signserve serve` and `signserve fetch`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from signserve.cli.options import CacheDir, Device, ModelStore, Shortcuts


def serve(
    context: Context,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 8080.")] = None,
    workers: Annotated[int | None, Option(help="Processes. Default: one for every two cores, or one on a GPU.")] = None,
    model_store: ModelStore = None,
    models: Annotated[str | None, Option(metavar="A,B", help="Serve only these. Default: all.")] = None,
    default_image_model: Annotated[
        str | None, Option(metavar="MODEL", help="For images that name no model. Default: asl-alphabet.")
    ] = None,
    default_clip_model: Annotated[
        str | None, Option(metavar="MODEL", help="For clips that name no model. Default: isl-emergency.")
    ] = None,
    device: Device = None,
    shortcuts: Shortcuts = None,
    cache_dir: CacheDir = None,
    api_keys_file: Annotated[
        Path | None, Option(metavar="FILE", help="One key on each line. SIGNSERVE_API_KEYS also gives keys.")
    ] = None,
    cors_origins: Annotated[
        str | None, Option(metavar="A,B", help="Origins whose pages may call, or *. Default: none.")
    ] = None,
    log_level: Annotated[
        str | None, Option(metavar="debug|info|warning|error", help="Default: info, which logs each request.")
    ] = None,
    drain_timeout: Annotated[float | None, Option(help="Seconds to finish requests on SIGTERM. Default: 25.")] = None,
    root_path: Annotated[str | None, Option(help="The prefix that a proxy strips.")] = None,
    keep_alive: Annotated[int | None, Option(help="Seconds an idle connection is kept. Default: 75.")] = None,
    max_body_bytes: Annotated[int | None, Option(help="Default: 100000000.")] = None,
    max_pixels: Annotated[int | None, Option(help="In one image. Default: 80000000.")] = None,
    max_batch_items: Annotated[int | None, Option(help="Default: 64.")] = None,
    max_clip_seconds: Annotated[float | None, Option(help="Default: 60.")] = None,
    max_clip_pixels: Annotated[int | None, Option(help="In one frame. Default: 8847360, which is 4K.")] = None,
    max_clip_frames: Annotated[int | None, Option(help="Default: 15000.")] = None,
    upload_timeout: Annotated[float | None, Option(help="Seconds for a whole body. Default: 60.")] = None,
    max_queue: Annotated[int | None, Option(help="Frames, or clips, waiting in a worker. Default: 256.")] = None,
    max_queue_seconds: Annotated[float | None, Option(help="A frame's likely wait. Default: 0.6.")] = None,
    max_clip_queue_seconds: Annotated[float | None, Option(help="A clip's likely wait. Default: 20.")] = None,
    max_held_bytes: Annotated[int | None, Option(help="Of uploads in a worker at once. Default: 300000000.")] = None,
    max_spare_versions: Annotated[
        int | None, Option(help="Versions kept loaded besides defaults and canaries. Default: 4.")
    ] = None,
    max_streams: Annotated[int | None, Option(help="Open in a worker at once. Default: 64.")] = None,
    stream_idle_timeout: Annotated[float | None, Option(help="Seconds a silent stream is kept. Default: 60.")] = None,
) -> None:
    """Start the HTTP service. Each option is also a variable, such as SIGNSERVE_PORT."""
    # Each request has one thread. NumPy would start a pool for every core of the host, in every worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from signserve.api.workers import serve
    from signserve.settings import Settings

    serve(Settings.from_options(**context.params))


def fetch(
    wheel: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="A mediapipe 0.10.21 wheel, instead of a download."),
    ] = None,
    convert: Annotated[bool, Option("--convert", help="Also convert them and the models for the CPU.")] = False,
    model_store: ModelStore = None,
    cache_dir: CacheDir = None,
) -> None:
    """Get the hand networks now, instead of on first use."""
    from signserve.hands.weights import hand_weights
    from signserve.settings import Settings

    settings = Settings.from_options(model_store=model_store, cache_dir=cache_dir)
    hand_weights(settings.cache_dir, wheel)
    if convert:
        from signserve.recognition.pipeline import Pipeline
        from signserve.recognition.registry import Registry
        from signserve.runtime import open_runtime

        runtime = open_runtime("cpu", settings.cache_dir)
        Pipeline(settings, runtime)
        Registry(settings, runtime).load_defaults()
    print(f"The hand networks are cached in {settings.cache_dir}")
