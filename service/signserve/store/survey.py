"""What a model's files look like from outside, which tells when any has changed without reading it."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from signserve.store.checkpoint import MANIFEST_FILE, WEIGHTS_FILE, StoredVersion
from signserve.store.routing import ROUTING_FILE

type Stamp = tuple[int, ...]


class Survey(NamedTuple):
    versions: list[StoredVersion]
    stamps: list[Stamp]

    @classmethod
    def of(cls, versions: list[StoredVersion]) -> Self:
        return cls(versions, [_stamp(versions[0].folder.with_name(ROUTING_FILE)), *map(stamp_of, versions)])


def stamp_of(version: StoredVersion) -> Stamp:
    return _stamp(version.folder / MANIFEST_FILE) + _stamp(version.folder / WEIGHTS_FILE)


def _stamp(path: Path) -> Stamp:
    # Through symlinks, and with the inode and ctime: a swapped mount or a `cp -p` keeps size and mtime.
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()
