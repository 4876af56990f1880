"""Summarises what a store holds, for `signserve models list`, without loading any network."""

from typing import Literal, Self

from pydantic import BaseModel

from signserve.errors import CheckpointError
from signserve.store.checkpoint import StoredVersion
from signserve.store.manifest import Accuracy, Kind
from signserve.store.routing import Canary, default_candidates, read_routing


class ListedVersion(BaseModel):
    """One version, with either its details or the reason why it cannot be served."""

    version: int
    source: Literal["bundled", "store"]
    kind: Kind | None = None
    labels: list[str] = []
    accuracy: Accuracy | None = None
    error: str | None = None

    @classmethod
    def of(cls, stored: StoredVersion) -> Self:
        """Read and verify a version."""
        listed = cls(version=stored.number, source=stored.source)
        try:
            manifest = stored.read().manifest
            listed.kind, listed.labels, listed.accuracy = manifest.kind, manifest.signs, manifest.accuracy
        except CheckpointError as error:
            listed.error = str(error)
        return listed


class ListedModel(BaseModel):
    """One model's versions, and those that a server started now would answer with."""

    name: str
    default_version: int | None = None
    canary: Canary | None = None
    error: str | None = None
    versions: list[ListedVersion]

    @classmethod
    def of(cls, versions: list[StoredVersion]) -> Self:
        """Read a model's versions and its routing."""
        listed = cls(name=versions[0].name, versions=[ListedVersion.of(each) for each in versions])
        intact = {each.version for each in listed.versions if not each.error}
        try:
            routing = read_routing(versions)
            candidates = [each.number for each in default_candidates(versions, routing)]
        except CheckpointError as error:
            listed.error = str(error)
        else:
            listed.default_version = next((number for number in candidates if number in intact), None)
            listed.canary = routing.canary if routing.canary and routing.canary.version in intact else None
        return listed
