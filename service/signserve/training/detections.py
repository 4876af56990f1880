"""Runs the serving pipeline's decoder and detector over a data set, and remembers the hands."""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from signserve.cache import source_digest, unwritable_cache, write_atomically
from signserve.errors import SignserveError
from signserve.hands import Hand
from signserve.media.frame import Frame
from signserve.media.image import decode_still
from signserve.recognition.pipeline import Pipeline
from signserve.store.manifest import NONE_LABEL
from signserve.training.dataset import Sample
from signserve.training.recipe import Recipe
from signserve.training.views import retake


class View(NamedTuple):
    frame: Frame
    hands: list[Hand]


@cache
def mention(trouble: str) -> None:
    """Once, though a run looks at a file to choose a recipe, to train and to score."""
    tqdm.write(trouble, sys.stderr)


def mention_handless(sample: Sample) -> None:
    if not (sample.borrowed or sample.label == NONE_LABEL):
        mention(f"No hand was found in {sample.path}")


def on_every_core[Job, Answer](
    work: Callable[[Job], Answer], jobs: Sequence[Job], title: str, pipeline: Pipeline
) -> Iterator[Answer]:
    pool = ThreadPoolExecutor(pipeline.runtime.concurrency)
    try:
        yield from tqdm(pool.map(work, jobs), title, len(jobs), unit="file", mininterval=1, disable=not jobs)
    finally:
        pool.shutdown(cancel_futures=True)


class Detections:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        settings = pipeline.settings
        code = source_digest("signserve.media", "signserve.hands", "signserve.training.views")
        search = "shortcuts" if settings.shortcuts else "full"
        self._folder = settings.cache_dir / "detections" / f"{search}-{code[:16]}"

    def map[Answer](
        self,
        use: Callable[[Sample, list[View]], Answer],
        samples: Sequence[Sample],
        title: str,
        retakes_by: Recipe | None = None,
    ) -> Iterator[Answer]:
        """Calls `use`, on every core, with each picture as it is and then retaken. Keeps their order."""
        retakes, seed = (retakes_by.retakes, retakes_by.seed) if retakes_by else (0, 0)
        return on_every_core(lambda each: use(each, self._views(each, retakes, seed)), samples, title, self._pipeline)

    def _views(self, sample: Sample, retakes: int, seed: int) -> list[View]:
        """Empty for a file that cannot be read."""
        rotate = sample.borrowed.rotate if sample.borrowed else 0
        try:
            content = sample.path.read_bytes()
            frame = decode_still(content, self._pipeline.settings.max_pixels).rotated(rotate)
        except (OSError, SignserveError) as error:
            mention(f"Skipping {sample.path}: {error}")
            return []
        # Seeded by content, so that adding or renaming files leaves the other pictures' retakes cached.
        identity = hashlib.sha256(content).digest()
        frames = [frame] + [
            retake(frame, np.random.default_rng([*identity, seed, number]), mirror=number % 2 == 0)
            for number in range(retakes)
        ]
        keys = [f"{identity.hex()[:32]}-{rotate}-{seed if number else 0}-{number}" for number in range(len(frames))]
        views = [View(each, self._hands(each, key)) for each, key in zip(frames, keys, strict=True)]
        if not views[0].hands:
            mention_handless(sample)
        return views

    def _hands(self, frame: Frame, key: str) -> list[Hand]:
        path = self._folder / key[:2] / f"{key}.npy"
        if not path.exists():
            found = self._pipeline.detector.detect(frame)
            rows = [[hand.score, hand.is_right, *hand.landmarks.ravel()] for hand in found]
            np.save(buffer := io.BytesIO(), np.array(rows, np.float32))
            try:
                write_atomically(path, buffer.getvalue())
            except OSError as error:
                raise unwritable_cache(error) from None
        return [Hand(row[2:].reshape(21, 3), float(row[0]), bool(row[1])) for row in np.load(path)]
