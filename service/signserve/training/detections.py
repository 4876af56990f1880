"""Runs the serving pipeline's decoder and detector over a data set, and remembers the hands."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from signserve.cache import source_digest, unwritable_cache, write_atomically
from signserve.errors import SignserveError
from signserve.hands import Hand
from signserve.media.frame import Frame
from signserve.recognition.pipeline import Pipeline
from signserve.training.dataset import Sample
from signserve.training.views import retake

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")


class View(NamedTuple):
    frame: Frame
    hands: list[Hand]


class Detections:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        settings = pipeline.settings
        code = source_digest("signserve.media", "signserve.hands", "signserve.training.views")
        self._folder = settings.cache_dir / "detections" / f"{settings.detector}-{code[:16]}"

    def map(
        self,
        use: Callable[[Sample, list[View]], Answer],
        samples: Sequence[Sample],
        title: str,
        retakes: int = 0,
        seed: int = 0,
    ) -> Iterator[Answer]:
        """Calls `use`, on every core, with each picture as it is and then retaken. Keeps their order."""

        def work(sample: Sample) -> Answer:
            return use(sample, self._views(sample, retakes, seed))

        pool = ThreadPoolExecutor(self._pipeline.runtime.concurrency)
        try:
            yield from tqdm(pool.map(work, samples), title, len(samples), unit="picture", mininterval=1)
        finally:
            pool.shutdown(cancel_futures=True)

    def _views(self, sample: Sample, retakes: int, seed: int) -> list[View]:
        """Empty for a file that cannot be read."""
        rotate = sample.borrowed.rotate if sample.borrowed else 0
        try:
            content = sample.path.read_bytes()
            frame = self._pipeline.decode(content).rotated(rotate)
        except (OSError, SignserveError) as error:
            log.warning("Skipping %s: %s", sample.path, error)
            return []
        # Seeded by content, so that adding or renaming files leaves the other pictures' retakes cached.
        identity = hashlib.sha256(content).digest()
        frames = [frame] + [
            retake(frame, np.random.default_rng([*identity, seed, number]), mirror=number % 2 == 0)
            for number in range(retakes)
        ]
        keys = [f"{identity.hex()[:32]}-{rotate}-{seed if number else 0}-{number}" for number in range(len(frames))]
        return [View(each, self._hands(each, key)) for each, key in zip(frames, keys, strict=True)]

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
