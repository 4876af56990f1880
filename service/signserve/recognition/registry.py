"""The models being served, as against those on disk."""

import logging
import threading
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field

from signserve.errors import CheckpointError, ModelNotFoundError, SetupError
from signserve.recognition.defaults import choose_defaults
from signserve.recognition.model import Model
from signserve.recognition.result import ModelId
from signserve.runtime import Runtime
from signserve.settings import Settings
from signserve.store.checkpoint import StoredVersion
from signserve.store.manifest import Accuracy, Kind, Manifest
from signserve.store.repository import Repository, default_candidates, look_up

log = logging.getLogger(__name__)

Accepted = Literal["image", "landmarks", "clip"]
LoadObserver = Callable[[StoredVersion, bool], None]


class VersionInfo(BaseModel):
    version: int
    state: Literal["ready", "available", "failed"] = Field(description="`available` loads on first request.")
    error: str | None
    sha256: str | None
    source: Literal["bundled", "store"]


class ModelInfo(BaseModel):
    """Describes the default version. If no version can be served, `error` says why."""

    name: str
    kind: Kind | None = None
    accepts: list[Accepted] = []
    labels: list[str] = []
    threshold: float | None = None
    device: str
    engines: dict[str, str] = Field({}, description="How each of its networks really runs.")
    accuracy: Accuracy | None = None
    default_version: int | None = None
    error: str | None = None
    versions: list[VersionInfo]


class Registry:
    """Building one checks the settings against the store; `load_defaults` does the slow part."""

    def __init__(
        self, settings: Settings, runtime: Runtime, on_load: LoadObserver = lambda version, succeeded: None
    ) -> None:
        self._runtime = runtime
        self._on_load = on_load
        self._stored = Repository.for_reading(settings.model_store).models()
        if settings.models:
            self._stored = _only(self._stored, settings.models)
        if not self._stored:
            raise SetupError("There is no model to serve. Name a store with --model-store.")
        self.defaults = choose_defaults(self._stored, settings)

        self._loading = threading.Lock()
        # A string in place of a model says why it cannot be served.
        self._versions: dict[StoredVersion, Model | str] = {}
        self._defaults: dict[str, Model | str] = {}

    def load_defaults(self) -> None:
        defaults = [self._default(name) for name in self._stored]
        if not any(isinstance(default, Model) for default in defaults):
            raise SetupError(f"No model could be loaded. {' '.join(map(str, defaults))}")

    def loaded(self, reference: str) -> Model | None:
        """The model, if it can be had without waiting."""
        name, version = look_up(self._stored, reference)
        found = self._versions.get(version) if version else self._defaults.get(name)
        return found if isinstance(found, Model) else None

    def load(self, reference: str) -> Model:
        name, version = look_up(self._stored, reference)
        found = self._load(version) if version else self._default(name)
        if isinstance(found, str):
            raise CheckpointError(found)
        return found

    def describe_all(self) -> list[ModelInfo]:
        return [self.describe(name) for name in self._stored]

    def describe(self, reference: str) -> ModelInfo:
        name, version = look_up(self._stored, reference)
        default = self._default(name)
        model = self._load(version) if version else default
        info = ModelInfo(
            name=name,
            device=self._runtime.device,
            default_version=default.identity.version if isinstance(default, Model) else None,
            versions=[self._describe_version(each) for each in self._stored[name]],
        )
        if isinstance(model, str):
            info.error = model
            return info
        info.kind = model.manifest.kind
        info.accepts = _accepts(model.manifest)
        info.labels = model.signs
        info.threshold = model.manifest.calibrations[0].threshold
        info.engines = {voter: runner.engine for voter, runner in model.runners.items()}
        info.accuracy = model.manifest.accuracy
        return info

    def _describe_version(self, version: StoredVersion) -> VersionInfo:
        found = self._versions.get(version)
        try:
            sha256 = (found.manifest if isinstance(found, Model) else version.read_manifest()).sha256
        except CheckpointError as error:
            sha256, found = None, str(error)
        return VersionInfo(
            version=version.number,
            state="available" if found is None else "failed" if isinstance(found, str) else "ready",
            error=found if isinstance(found, str) else None,
            sha256=sha256,
            source="bundled" if version.bundled else "store",
        )

    def _default(self, name: str) -> Model | str:
        if name not in self._defaults:
            versions = self._stored[name]
            try:
                self._defaults[name] = self._first_that_loads(default_candidates(versions))
            except CheckpointError as error:
                self._defaults[name] = self._failed(versions[-1], error)
        return self._defaults[name]

    def _first_that_loads(self, versions: list[StoredVersion]) -> Model | str:
        for version in versions:
            if isinstance(model := self._load(version), Model):
                return model
        return self._versions[versions[0]]

    def _load(self, version: StoredVersion) -> Model | str:
        with self._loading:
            if version not in self._versions:
                identity = ModelId(name=version.name, version=version.number)
                try:
                    self._versions[version] = Model(identity, version.read(), self._runtime)
                except CheckpointError as error:
                    self._versions[version] = self._failed(version, error)
                else:
                    log.info("Loaded %s on %s", version, self._runtime.device)
                    self._on_load(version, True)
            return self._versions[version]

    def _failed(self, version: StoredVersion, error: CheckpointError) -> str:
        reason = f"{version} cannot be served. {error}"
        log.error("%s", reason)
        self._on_load(version, False)
        return reason


def _accepts(manifest: Manifest) -> list[Accepted]:
    """A clip model takes landmarks only in a stream."""
    accepted: list[Accepted] = ["image"] if manifest.kind == "image" else []
    if manifest.landmark_calibration:
        accepted.append("landmarks")
    return [*accepted, "clip"]


def _only(stored: dict[str, list[StoredVersion]], references: tuple[str, ...]) -> dict[str, list[StoredVersion]]:
    chosen = {}
    for reference in references:
        name, version = look_up(stored, reference)
        if version:
            raise ModelNotFoundError(f"--models takes names. Pin {reference} in {name}/routing.json instead.")
        chosen[name] = stored[name]
    return chosen
