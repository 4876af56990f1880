"""signserve as a Python library."""

import os
from pathlib import Path
from typing import Any

from signserve.errors import InvalidRequestError
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.registry import Registry
from signserve.recognition.result import Options, Result
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import Array, open_runtime
from signserve.settings import Settings


class Recognizer:
    """One model, loaded and warm. Threads may share it.

    `model` is `name` or `name:version`. `settings` are `signserve serve`'s, such as `model_store`,
    `device` and `cache_dir`, and come from the same `SIGNSERVE_*` variables when left out.
    """

    def __init__(self, model: str | None = None, **settings: Any) -> None:
        resolved = Settings.from_options(**settings)
        runtime = open_runtime(resolved.device, resolved.cache_dir)
        registry = Registry(resolved, runtime)
        self.model = registry.load(model or registry.default_image_model)
        self.pipeline = Pipeline(resolved, runtime)

    @property
    def labels(self) -> list[str]:
        return list(self.model.signs)

    def predict(self, image: str | os.PathLike[str] | bytes | Array, **options: Any) -> Result:
        """Reads a file, its bytes, or a uint8 RGB array. `options` are the HTTP query options."""
        source = read_file(Path(image)) if isinstance(image, str | os.PathLike) else image
        return self.pipeline.predict(self.model, source, Options.parse(options), Stopwatch())


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidRequestError(f"Cannot read {path}: {error.strerror}.") from error
