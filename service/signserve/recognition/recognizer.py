"""signserve as a Python library."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from signserve.errors import InvalidRequestError
from signserve.media.clip import FrameList
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline, Source, kind_of
from signserve.recognition.registry import Registry
from signserve.recognition.result import Options, Result
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import Array, open_runtime
from signserve.settings import Settings

type File = str | os.PathLike[str] | bytes | Array


class Recognizer:
    """One model, loaded and warm. Threads may share it.

    `model` is `name` or `name:version`. Without it, images and clips each get their default model,
    loaded on first use. `settings` are `signserve serve`'s, such as `model_store`, `device` and
    `cache_dir`, and come from the same `SIGNSERVE_*` variables when left out.
    """

    def __init__(self, model: str | None = None, **settings: Any) -> None:
        resolved = Settings.from_options(**settings)
        runtime = open_runtime(resolved.device, resolved.cache_dir)
        self._registry = Registry(resolved, runtime)
        self._named = self._registry.load(model) if model else None
        self.pipeline = Pipeline(resolved, runtime)

    @property
    def model(self) -> Model:
        return self._named or self._registry.load(self._registry.defaults["image"])

    @property
    def labels(self) -> list[str]:
        return list(self.model.signs)

    def predict(self, image: File | Sequence[File], **options: Any) -> Result:
        """Reads an image or clip file, its bytes, or a uint8 RGB array; or a list of images as a clip.

        `options` are the HTTP query options.
        """
        source = _source(image)
        model = self._named or self._registry.load(self._registry.defaults[kind_of(source)])
        return self.pipeline.predict(model, source, Options.parse(options), Stopwatch())


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidRequestError(f"Cannot read {path}: {error.strerror}.") from error


def _source(given: Any) -> Source:
    if isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 4:
        return FrameList([_content(frame) for frame in given])
    return _content(given)


def _content(given: Any) -> bytes | Array:
    if isinstance(given, str | os.PathLike):
        return read_file(Path(given))
    return bytes(given) if isinstance(given, bytes | bytearray | memoryview) else np.asarray(given)
