"""Reads and verifies the folder of one version."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from signserve.errors import CheckpointError, describe_fields
from signserve.store.manifest import Manifest

MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"


@dataclass(frozen=True)
class Checkpoint:
    """A manifest and its weights, in memory."""

    manifest: Manifest
    weights: bytes = field(repr=False)


@dataclass(frozen=True)
class StoredVersion:
    """The folder of one version of a model. Its errors name no path, because clients see them."""

    name: str
    number: int
    folder: Path
    bundled: bool

    def __str__(self) -> str:
        return f"{self.name}:{self.number}"

    @property
    def source(self) -> Literal["bundled", "store"]:
        """Where this version comes from, as listings give it."""
        return "bundled" if self.bundled else "store"

    def read_manifest(self) -> Manifest:
        """Read and validate the manifest."""
        try:
            return Manifest.model_validate_json(self._read(MANIFEST_FILE))
        except ValidationError as error:
            raise CheckpointError(
                f"{MANIFEST_FILE} is damaged or from a later release ({describe_fields(error.errors())})."
            ) from None

    def read(self) -> Checkpoint:
        """Read the manifest and the weights, and check the weights' hash."""
        manifest, weights = self.read_manifest(), self._read(WEIGHTS_FILE)
        if hashlib.sha256(weights).hexdigest() != manifest.sha256:
            raise CheckpointError(f"{WEIGHTS_FILE} does not have the SHA-256 in its manifest. Copy the version again.")
        return Checkpoint(manifest, weights)

    def is_intact(self) -> bool:
        """Return whether `read` would succeed."""
        with suppress(CheckpointError):
            return bool(self.read())
        return False

    def _read(self, file_name: str) -> bytes:
        try:
            return (self.folder / file_name).read_bytes()
        except OSError as error:
            raise CheckpointError(f"Cannot read {file_name} ({error.strerror}).") from None
