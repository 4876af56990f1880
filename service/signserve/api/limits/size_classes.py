"""Sorts work by its size. Each class has its own queue and threads, so that short work never waits for long."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal

from prometheus_client import Gauge

from signserve.api.limits.clients import Client
from signserve.api.limits.executor import BoundedExecutor
from signserve.media.clip import Clip
from signserve.media.image import CostlyPictureError, decode_file
from signserve.media.memory import ORDINARY_BYTES
from signserve.recognition.sources import Source
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import Runtime
from signserve.settings import Settings

type SizeClass = Literal["image", "large image", "short clip", "medium clip", "long clip"]
type Executors = Mapping[SizeClass, BoundedExecutor]

_LONGEST_SHORT_S, _LONGEST_MEDIUM_S = 4, 16
# A video with more pixels a second than 1080p at 30 frames counts as longer, in proportion.
_USUAL_PIXELS_PER_S = 1920 * 1080 * 30
# Where each executor's estimate of a job starts.
_USUAL_IMAGE_S = 0.012
_USUAL_SLOW_JOB_S: dict[SizeClass, float] = {"large image": 0.5, "short clip": 0.5, "medium clip": 2, "long clip": 5}


def create_executors(settings: Settings, runtime: Runtime, depth: Gauge) -> Executors:
    """Return an executor for each class. Their threads start when they are first needed."""
    threads = runtime.concurrency
    # While a thread waits for the interpreter's lock, a spare one keeps its core busy.
    image_threads = 2 * threads if runtime.device == "cpu" and threads > 1 else threads
    executor = partial(BoundedExecutor, max_queue=settings.max_queue, depth=depth)
    return {
        "image": executor("images", image_threads, settings.max_queue_seconds, _USUAL_IMAGE_S),
        **{
            name: executor(f"{name}s", threads, settings.max_clip_queue_seconds, usual_s)
            for name, usual_s in _USUAL_SLOW_JOB_S.items()
        },
    }


def class_of_clip(clip: Clip) -> SizeClass:
    """Return the class of a clip that has been opened."""
    seconds = max(clip.duration_s, clip.total_pixels / _USUAL_PIXELS_PER_S)
    if seconds <= _LONGEST_SHORT_S:
        return "short clip"
    return "medium clip" if seconds <= _LONGEST_MEDIUM_S else "long clip"


async def run_still[Answer](
    executors: Executors,
    client: Client,
    parse: Callable[[], Source],
    read: Callable[[Source], Answer],
    stopwatch: Stopwatch,
    *,
    max_pixels: int,
    refuse_if_full: bool,
) -> Answer:
    """Return `read(parse())` for a still, from the executor of its class.

    Every still starts as an ordinary image, and moves on if its header says otherwise. Reading the header beforehand
    would cost each request time on the event loop. `refuse_if_full` is for that first queue: the second always may.
    """

    def read_unless_large() -> tuple[Answer] | None:
        still = parse()
        try:
            still = decode_file(still, max_pixels, ORDINARY_BYTES) if isinstance(still, bytes) else still
        except CostlyPictureError:
            return None
        return (read(still),)

    if answered := await executors["image"].run(client, read_unless_large, stopwatch, refuse_if_full=refuse_if_full):
        return answered[0]
    return await executors["large image"].run(client, lambda: read(parse()), stopwatch, refuse_if_full=True)
