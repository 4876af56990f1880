"""The models on disk: the user's store, laid over the bundled one."""

import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Self

from signserve.errors import MAX_QUOTED_LENGTH, DataError, ModelNotFoundError, SetupError
from signserve.store.checkpoint import CARD_FILE, MANIFEST_FILE, WEIGHTS_FILE, Checkpoint, StoredVersion
from signserve.store.routing import served_version

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the checkout's model_store inside the package.
BUNDLED_STORE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1] / "model_store"
DEFAULT_STORE = Path("model_store")

_NAME = re.compile(r"\w[\w.-]{0,63}")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")
_MAX_LISTED_LABELS = 10
_DRAFT_DIGITS = 8


class Repository:
    """Lists and adds versions. A version in the user's store hides the bundled one of that name and number."""

    def __init__(self, store: Path | None) -> None:
        self._store = store or DEFAULT_STORE

    @classmethod
    def for_reading(cls, store: Path | None) -> Self:
        """Return the repository for `store`, which must hold a model if it is named."""
        if store and not _scan(store):
            raise SetupError(
                f"The model store {store} is missing or empty. It should hold <name>/<version>/{MANIFEST_FILE}."
            )
        if not store and DEFAULT_STORE.is_symlink() and not DEFAULT_STORE.exists():
            raise SetupError(
                f"The model store {DEFAULT_STORE} is a link to {DEFAULT_STORE.readlink()}, which is missing."
            )
        return cls(store)

    def models(self) -> dict[str, list[StoredVersion]]:
        """Return each model's versions, lowest first."""
        bundled, own = _scan(BUNDLED_STORE), _scan(self._store)
        models = {}
        for name in sorted(bundled | own):
            by_number = {each.number: each for each in (*bundled.get(name, []), *own.get(name, []))}
            models[name] = [by_number[number] for number in sorted(by_number)]
        return models

    def own_versions(self, name: str) -> list[StoredVersion]:
        """Return a model's versions in the user's store, which are none if it is only bundled."""
        return _scan(self._store).get(name, [])

    def served_signs(self, name: str) -> list[str]:
        """Return the signs of the version that answers for a name, which are none for a new name."""
        versions = self.models().get(name)
        served = served_version(versions) if versions else None
        return served.read_manifest().signs if served else []

    def check_keeps_signs(self, name: str, labels: Collection[str]) -> None:
        """Raise if a version with these labels would lack signs of the one that answers for `name`."""
        if lost := [sign for sign in self.served_signs(name) if sign not in labels]:
            listed = ", ".join(lost[:_MAX_LISTED_LABELS]) + (", …" if len(lost) > _MAX_LISTED_LABELS else "")
            raise DataError(
                f"The new version would lose {len(lost)} of the labels that {name} has now: {listed}. "
                "Include them, choose another --name, or give --replace to go on without them."
            )

    def check_can_add(self, name: str) -> None:
        """Raise unless `add` could write this name. Call it first, so that no training run is wasted."""
        if not _NAME.fullmatch(name):
            raise SetupError(f"{name!r} cannot name a model. Use up to 64 letters, digits, '-', '_' and '.'.")
        folder = (self._store / name).absolute()
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise SetupError(f"Cannot write to {nearest}. Name another store with --model-store.")

    def add(self, name: str, checkpoint: Checkpoint, card: str) -> StoredVersion:
        """Store a checkpoint as the model's next version, whole or not at all."""
        self.check_can_add(name)
        parent = self._store / name
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:
            # The scratch folder itself is private to its owner, and a server may run as someone else.
            draft = _write(Path(scratch, "version"), checkpoint, card)
            number = self.next_number(name)
            return StoredVersion(name, number, draft.rename(parent / str(number)), bundled=False)

    def add_draft(self, name: str, checkpoint: Checkpoint, card: str) -> Path:
        """Write a checkpoint beside the model's versions, in a folder that is not served until it gets a number."""
        return _write(self._store / name / f"draft-{checkpoint.manifest.sha256[:_DRAFT_DIGITS]}", checkpoint, card)

    def next_number(self, name: str) -> int:
        """Return the number that a model's next version gets."""
        return max((each.number for each in self.models().get(name, [])), default=0) + 1


def look_up(models: dict[str, list[StoredVersion]], reference: str) -> tuple[str, StoredVersion | None]:
    """Resolve `name` or `name:version` to the name, and the version if one was given.

    The reference comes from clients, so it is only ever compared, and never made into a path.
    """
    name, colon, number = reference.partition(":")
    if name not in models:
        raise ModelNotFoundError(
            f"There is no model {name[:MAX_QUOTED_LENGTH]!r}. The models are: {', '.join(models)}."
        )
    versions = {str(version.number): version for version in models[name]}
    if colon and number not in versions:
        raise ModelNotFoundError(
            f"{name} has no version {number[:MAX_QUOTED_LENGTH]!r}. It has: {', '.join(versions)}."
        )
    return name, versions.get(number)


def _write(folder: Path, checkpoint: Checkpoint, card: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(checkpoint.weights)
    (folder / MANIFEST_FILE).write_text(checkpoint.manifest.model_dump_json(indent=2) + "\n", "utf-8")
    (folder / CARD_FILE).write_text(card, "utf-8")
    return folder


def _scan(root: Path) -> dict[str, list[StoredVersion]]:
    bundled = root.resolve() == BUNDLED_STORE.resolve()
    found = [
        StoredVersion(folder.parent.name, int(folder.name), folder, bundled)
        for folder in root.glob("*/*/")
        if _NAME.fullmatch(folder.parent.name) and _NUMBER.fullmatch(folder.name)
    ]
    models: dict[str, list[StoredVersion]] = {}
    for version in sorted(found, key=lambda version: version.number):
        models.setdefault(version.name, []).append(version)
    return models
