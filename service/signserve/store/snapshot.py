"""Detects changes to a model's files from their metadata, without reading them."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from signserve.store.checkpoint import MANIFEST_FILE, WEIGHTS_FILE, StoredVersion
from signserve.store.routing import routing_file

type FileSignature = tuple[int, ...]


class ModelSnapshot(NamedTuple):
    """The state of one model's files. Two snapshots are equal if nothing changed between them."""

    versions: list[StoredVersion]
    signatures: list[FileSignature]

    @classmethod
    def of(cls, versions: list[StoredVersion]) -> Self:
        """Take a snapshot of these versions and their routing."""
        return cls(versions, [_signature(routing_file(versions)), *map(signature_of, versions)])


def signature_of(version: StoredVersion) -> FileSignature:
    """Return a value that changes whenever a version's manifest or weights do."""
    return _signature(version.folder / MANIFEST_FILE) + _signature(version.folder / WEIGHTS_FILE)


def _signature(path: Path) -> FileSignature:
    # Through symlinks, and with the inode and ctime: a swapped mount or a `cp -p` keeps size and mtime.
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()
