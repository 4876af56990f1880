"""Describes a model for `/v1/models`."""

from typing import Literal

from pydantic import BaseModel, Field

from signserve.errors import CheckpointError
from signserve.registry.loader import Loader
from signserve.registry.routing import Route
from signserve.store.checkpoint import StoredVersion
from signserve.store.manifest import Accuracy, Kind, Manifest
from signserve.store.routing import Canary

Accepted = Literal["image", "landmarks", "clip"]


class VersionInfo(BaseModel):
    """The state of one version."""

    version: int
    state: Literal["ready", "available", "failed"] = Field(description="`available` loads on first request.")
    error: str | None
    sha256: str | None
    source: Literal["bundled", "store"]


class ModelInfo(BaseModel):
    """A model and its versions. The details are those of the version that was named, or else of the default."""

    name: str
    kind: Kind | None = None
    accepts: list[Accepted] = []
    labels: list[str] = []
    threshold: float | None = None
    device: str
    engines: dict[str, str] = Field({}, description="How each of its networks really runs, once it is loaded.")
    accuracy: Accuracy | None = None
    default_version: int | None = None
    canary: Canary | None = None
    error: str | None = Field(None, description="Why it is not being served as the store asks.")
    versions: list[VersionInfo]


def describe(
    versions: list[StoredVersion], named: StoredVersion | None, route: Route, loader: Loader, device: str
) -> ModelInfo:
    """Describe a model, or its `named` version, without loading anything."""
    inspected = {version: _inspect(version, route, loader) for version in versions}
    info = ModelInfo(
        name=versions[0].name,
        device=device,
        default_version=route.default.identity.version if route.default else None,
        canary=Canary(version=route.canary.identity.version, share=route.share) if route.canary else None,
        error=inspected[named][0].error if named else route.error,
        versions=[version for version, _ in inspected.values()],
    )
    model = (route.serving(named.number) or loader.loaded(named)) if named else route.default
    if model:
        info.engines = {member: runner.engine for member, runner in model.runners.items()}
    if manifest := model.manifest if model else inspected[named][1] if named else None:
        info.kind = manifest.kind
        info.accepts = _accepts(manifest)
        info.labels = manifest.signs
        info.threshold = manifest.calibrations[0].threshold
        info.accuracy = manifest.accuracy
    return info


def _inspect(version: StoredVersion, route: Route, loader: Loader) -> tuple[VersionInfo, Manifest | None]:
    model, error, manifest = route.serving(version.number) or loader.loaded(version), loader.failure(version), None
    try:
        manifest = model.manifest if model else version.read_manifest()
    except CheckpointError as unreadable:
        error = error or str(unreadable)
    info = VersionInfo(
        version=version.number,
        state="ready" if model else "failed" if error else "available",
        error=error,
        sha256=manifest.sha256 if manifest else None,
        source=version.source,
    )
    return info, manifest


def _accepts(manifest: Manifest) -> list[Accepted]:
    """Return the inputs that a model takes. A clip model takes landmarks only in a stream."""
    accepted: list[Accepted] = ["image"] if manifest.kind == "image" else []
    if manifest.landmark_calibration:
        accepted.append("landmarks")
    return [*accepted, "clip"]
