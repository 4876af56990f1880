"""Runs the serving pipeline's decoder and detector over a data set, and caches the hands."""

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from signserve.cache import Lease, prune, source_digest, unwritable_cache, write_atomically
from signserve.errors import SignserveError
from signserve.hands import Hand
from signserve.media.frame import Frame
from signserve.media.image import decode_still
from signserve.recognition.pipeline import Pipeline
from signserve.training.augmentation.views import augmented_view
from signserve.training.data.dataset import Sample
from signserve.training.data.progress import parallel_map, warn_no_hand, warn_once
from signserve.training.recipe import Recipe

# `hands` also pins the hashes of the networks' weights.
_DETECTING_CODE = (
    "signserve.media",
    "signserve.hands",
    "signserve.networks.mediapipe",
    "signserve.runtime",
    "signserve.training.augmentation.views",
)


class View(NamedTuple):
    """A picture, as it is or augmented, and the hands that were found in it."""

    frame: Frame
    hands: list[Hand]


class Detections:
    """Finds `wanted` hands in a data set's pictures, with a cache keyed by content and by how the detector runs."""

    def __init__(self, pipeline: Pipeline, wanted: int = 1) -> None:
        self._pipeline = pipeline
        self._wanted = wanted
        self._folder = pipeline.settings.cache_dir / "detections" / _detector_key(pipeline)
        self._lease = Lease(self._folder)
        prune(self._folder.parent)

    def map[Answer](
        self,
        use: Callable[[Sample, list[View]], Answer],
        samples: Sequence[Sample],
        title: str,
        augment_by: Recipe | None = None,
    ) -> Iterator[Answer]:
        """Yield `use(sample, views)` for each sample, in order.

        The first view is the picture as it is. With `augment_by`, that recipe's augmented views follow.
        """
        count, seed = (augment_by.retakes, augment_by.seed) if augment_by else (0, 0)
        return parallel_map(lambda each: use(each, self._views(each, count, seed)), samples, title, self._pipeline)

    def _views(self, sample: Sample, count: int, seed: int) -> list[View]:
        """Return a sample's views, or none if its file cannot be read."""
        rotate = sample.auxiliary.rotate if sample.auxiliary else 0
        try:
            content = sample.path.read_bytes()
            frame = decode_still(content, self._pipeline.settings.max_pixels).rotated(rotate)
        except (OSError, SignserveError) as error:
            warn_once(f"Skipping {sample.path}: {error}")
            return []
        # Seeded by content, so that adding or renaming files leaves the other pictures' views cached.
        identity = hashlib.sha256(content).digest()
        frames = [frame] + [
            augmented_view(frame, np.random.default_rng([*identity, seed, number]), mirror=number % 2 == 0)
            for number in range(count)
        ]
        keys = [f"{identity.hex()[:32]}-{rotate}-{seed if number else 0}-{number}" for number in range(len(frames))]
        views = [View(each, self._hands(each, key)) for each, key in zip(frames, keys, strict=True)]
        if not views[0].hands:
            warn_no_hand(sample)
        return views

    def _hands(self, frame: Frame, key: str) -> list[Hand]:
        path = self._folder / key[:2] / f"{key}-{self._wanted}.npy"
        if not path.exists():
            found = self._pipeline.detector.detect(frame, self._wanted).hands
            rows = [[hand.score, hand.is_right, *hand.landmarks.ravel()] for hand in found]
            np.save(buffer := io.BytesIO(), np.array(rows, np.float32))
            try:
                write_atomically(path, buffer.getvalue())
            except OSError as error:
                raise unwritable_cache(error) from None
        return [Hand(row[2:].reshape(21, 3), float(row[0]), bool(row[1])) for row in np.load(path)]


def _detector_key(pipeline: Pipeline) -> str:
    """Return a hash of all that shapes a detection, apart from the picture."""
    # An engine's name holds the kind of device and the precision.
    engines = pipeline.detector.engines
    libraries = [version("torch"), version("openvino") if pipeline.runtime.device == "cpu" else None]
    described = f"{source_digest(*_DETECTING_CODE)}{engines}{libraries}{pipeline.settings.shortcuts}"
    return hashlib.sha256(described.encode()).hexdigest()[:16]
