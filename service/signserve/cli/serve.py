"""`signserve serve` and `signserve fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from signserve.cli.options import CacheDir, DetectorName, Device, ModelStore


def serve(
    context: Context,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 8080.")] = None,
    model_store: ModelStore = None,
    models: Annotated[str | None, Option(metavar="A,B", help="Serve only these. Default: all.")] = None,
    default_image_model: Annotated[
        str | None, Option(metavar="MODEL", help="For images that name no model. Default: asl-alphabet.")
    ] = None,
    default_clip_model: Annotated[
        str | None, Option(metavar="MODEL", help="For clips that name no model. Default: isl-emergency.")
    ] = None,
    device: Device = None,
    detector: DetectorName = None,
    cache_dir: CacheDir = None,
    root_path: Annotated[str | None, Option(help="The prefix that a proxy strips.")] = None,
    keep_alive: Annotated[int | None, Option(help="Seconds an idle connection is kept. Default: 75.")] = None,
    max_body_bytes: Annotated[int | None, Option(help="Default: 100000000.")] = None,
    max_pixels: Annotated[int | None, Option(help="In one image. Default: 80000000.")] = None,
    max_batch_items: Annotated[int | None, Option(help="Default: 64.")] = None,
    max_clip_seconds: Annotated[float | None, Option(help="Default: 60.")] = None,
    max_clip_pixels: Annotated[int | None, Option(help="In one frame. Default: 8847360, which is 4K.")] = None,
    max_clip_frames: Annotated[int | None, Option(help="Default: 15000.")] = None,
    max_streams: Annotated[int | None, Option(help="Open at once. Default: 64.")] = None,
    stream_idle_timeout: Annotated[float | None, Option(help="Seconds a silent stream is kept. Default: 60.")] = None,
) -> None:
    """Start the HTTP service. Each option is also a variable, such as SIGNSERVE_PORT."""
    from signserve.api import app
    from signserve.settings import Settings

    app.serve(Settings.from_options(**context.params))


def fetch(
    wheel: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="A mediapipe 0.10.21 wheel, instead of a download."),
    ] = None,
    cache_dir: CacheDir = None,
) -> None:
    """Get the hand networks now, instead of on first use."""
    from signserve.hands.weights import hand_weights
    from signserve.settings import Settings

    folder = Settings.from_options(cache_dir=cache_dir).cache_dir
    hand_weights(folder, wheel)
    print(f"The hand networks are cached in {folder}")
