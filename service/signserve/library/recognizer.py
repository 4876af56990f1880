"""`Recognizer`, which reads signs inside the caller's own process."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Self, TypedDict, Unpack

from signserve.errors import InvalidRequestError, SetupError, SignserveError
from signserve.library.inputs import Media, source_of
from signserve.library.stream import Stream
from signserve.recognition.model import Model
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.result import DEFAULT_OPTIONS, Options, Result
from signserve.recognition.sources import Source, kind_of
from signserve.recognition.stopwatch import Stopwatch
from signserve.registry.registry import Registry
from signserve.runtime import open_runtime
from signserve.settings import Settings
from signserve.store.manifest import Kind

# Items that `predict_many` reads ahead for each thread, so that no thread waits for the next.
_ITEMS_PER_THREAD = 2


class FurtherSettings(TypedDict, total=False):
    """The types of the other settings that affect a `Recognizer`."""

    models: Sequence[str]
    default_image_model: str
    default_clip_model: str
    max_pixels: int
    max_clip_seconds: float
    max_clip_frames: int
    max_clip_pixels: int


class Recognizer:
    """Recognises signs with one model, loaded and warmed up. Threads may share it.

    `model` is `name` or `name:version`. Without it, images and clips each get their default model, which is loaded on
    first use. The other arguments are the settings of `signserve serve`. Any that is left out comes from its
    `SIGNSERVE_*` variable, or else from its default.

    Use it in a `with` block, or call `close`, to release its networks at a known time.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        model_store: str | os.PathLike[str] | None = None,
        device: str | None = None,
        shortcuts: bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        **further: Unpack[FurtherSettings],
    ) -> None:
        settings = Settings.from_options(
            model_store=model_store, device=device, shortcuts=shortcuts, cache_dir=cache_dir, **further
        )
        runtime = open_runtime(settings.device, settings.cache_dir)
        registry = Registry(settings, runtime)
        if model:
            registry.load(model)
        self._reference = model
        self._source_of = partial(source_of, max_pixels=settings.max_pixels)
        self._loaded: tuple[Registry, Pipeline] | None = registry, Pipeline(settings, runtime)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the networks. Predictions that are under way finish, and later ones raise an error."""
        self._loaded = None

    @property
    def labels(self) -> list[str]:
        """The signs that the model knows, or that the default image model does if none was named."""
        return list(self.model.signs)

    @property
    def model(self) -> Model:
        """The named model, or else the default for images. Its type is internal, and may change in any release."""
        return self._model_for("image")

    @property
    def pipeline(self) -> Pipeline:
        """The decoder and the detector. Its type is internal, and may change in any release."""
        return self._parts()[1]

    def predict(
        self,
        image: Media,
        *,
        top_k: int = DEFAULT_OPTIONS.top_k,
        landmarks: bool = False,
        rotate: int = 0,
        mirrored: bool = False,
        expect: str | None = None,
        fps: float = DEFAULT_OPTIONS.fps,
    ) -> Result:
        """Recognise the sign in one picture, clip or set of landmarks.

        `image` is a path, a file's bytes, a binary file object, a PIL image, a uint8 RGB array, or a landmarks body as
        a dict. A list of pictures, or a four-dimensional array, is the frames of one clip. The keywords are the HTTP
        API's query options.
        """
        options = _options(top_k=top_k, landmarks=landmarks, rotate=rotate, mirrored=mirrored, expect=expect, fps=fps)
        return self._predict(self._source_of(image), options)

    def predict_many(
        self,
        items: Iterable[Media],
        *,
        top_k: int = DEFAULT_OPTIONS.top_k,
        landmarks: bool = False,
        rotate: int = 0,
        mirrored: bool = False,
        expect: str | None = None,
        fps: float = DEFAULT_OPTIONS.fps,
    ) -> Iterator[Result]:
        """Yield a result for each item, in order, using every core. Items are what `predict` takes.

        Only a few items are read ahead, so `items` may be of any length. An item that cannot be read raises its error
        in its turn, and calling `next` again goes on with the item after it.
        """
        if isinstance(items, str | bytes | os.PathLike | Mapping):
            raise InvalidRequestError("`predict_many` takes several items, such as a list. For one, call `predict`.")
        options = _options(top_k=top_k, landmarks=landmarks, rotate=rotate, mirrored=mirrored, expect=expect, fps=fps)
        # Unlike a generator, a map can go on after it has raised.
        return map(Future.result, self._submit_each(items, options))

    def stream(
        self,
        *,
        top_k: int = DEFAULT_OPTIONS.top_k,
        landmarks: bool = False,
        rotate: int = 0,
        mirrored: bool = False,
        expect: str | None = None,
    ) -> Stream:
        """Start reading one live video, whose frames go to the stream's `push`.

        It uses the named model, or else the default for images. The keywords are those of `predict`.
        """
        options = _options(top_k=top_k, landmarks=landmarks, rotate=rotate, mirrored=mirrored, expect=expect)
        return Stream(self.pipeline.open_stream(self.model, options), self.pipeline.settings.max_pixels)

    def _predict(self, source: Source, options: Options) -> Result:
        return self.pipeline.predict(self._model_for(kind_of(source)), source, options, Stopwatch())

    def _submit_each(self, items: Iterable[Media], options: Options) -> Iterator[Future[Result]]:
        threads = self.pipeline.runtime.concurrency
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(threads, "signserve-predict") as pool:
            for item in items:
                try:
                    # Read and copied now, since the iterable may close its file or refill its array for the next item.
                    pending.append(pool.submit(self._predict, deepcopy(self._source_of(item)), options))
                except SignserveError as error:
                    pending.append(Future())
                    pending[-1].set_exception(error)
                if len(pending) > _ITEMS_PER_THREAD * threads:
                    yield pending.popleft()
            yield from pending

    def _model_for(self, kind: Kind) -> Model:
        registry, _ = self._parts()
        return registry.load(self._reference or registry.defaults[kind])

    def _parts(self) -> tuple[Registry, Pipeline]:
        if not (loaded := self._loaded):
            raise SetupError("This Recognizer has been closed. Make a new one.")
        return loaded


def _options(**given: object) -> Options:
    return Options.parse(given)
