"""Writes files into the cache, makes the keys that keep them up to date, and prunes what is no longer used."""

import hashlib
import importlib.util
import os
import re
import shutil
import sys
import time
import uuid
import weakref
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from signserve.errors import SetupError

if sys.platform != "win32":
    import fcntl

DRAFT_PREFIX = ".draft-"
# Keys and drafts. `--cache-dir` may name a folder that also holds the user's own files.
_OUR_NAMES = rf"[0-9a-f]{{16,32}}|{re.escape(DRAFT_PREFIX)}\w+"
_LEASE_FILE = ".lease"
# An unused folder is kept for a rollback, or for a command that is run now and then, within these bounds.
_MAX_IDLE_S, _MAX_BYTES = 30 * 24 * 3600, 1_000_000_000
# One that was used this lately is kept whatever its size, since a process may be about to lease it again.
_MIN_IDLE_S = 3600


def unwritable_cache(error: OSError) -> SetupError:
    """Return the error to raise when the cache cannot be written."""
    return SetupError(f"Cannot write to the cache ({error}). Name another with --cache-dir.")


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, so that no reader ever finds half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_checksum(path: Path, content: bytes) -> None:
    """Record beside a file the checksum of the content that it should have, for `read_verified`."""
    write_atomically(_checksum_file(path), _checksum(content))


def read_verified(path: Path) -> bytes | None:
    """Return a file's content, or None if it is missing or does not have its recorded checksum."""
    with suppress(OSError):
        if _checksum(content := path.read_bytes()) == _checksum_file(path).read_bytes():
            return content
    return None


def _checksum(content: bytes) -> bytes:
    # It guards against accidents only, and every start reads each network through it.
    return b"%08x" % zlib.crc32(content)


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc32")


class Lease:
    """Keeps any process from pruning a folder, until this is released or collected, or its process ends.

    It makes the folder if need be. Where nothing can be written, it does nothing.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        descriptor = None
        with suppress(OSError):
            while descriptor is None:
                folder.mkdir(parents=True, exist_ok=True)
                descriptor = _lock(folder, shared=True)
        _mark_used(folder)
        self.release = weakref.finalize(self, _release, folder, descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def prune(parent: Path, names: str = _OUR_NAMES, max_idle_s: float = _MAX_IDLE_S) -> None:
    """Remove the folders that have long been idle, and the least recently used if together they are too large.

    It looks only at the folders in `parent` whose names match the pattern, and never removes one that has a `Lease`.
    """
    usage = []
    for folder in parent.glob("*"):
        with suppress(OSError):
            if re.fullmatch(names, folder.name) and folder.is_dir() and not folder.is_symlink():
                usage.append((*_idle_time_and_size(folder), folder))
    total_bytes = 0
    for idle_s, size, folder in sorted(usage):
        total_bytes += size
        if idle_s > max_idle_s or (idle_s > _MIN_IDLE_S and total_bytes > _MAX_BYTES):
            # It is leased, or it is another user's.
            with suppress(OSError):
                _remove(folder)


def _remove(folder: Path) -> None:
    if (descriptor := _lock(folder, shared=False)) is not None:
        try:
            # Renamed first, so that no process finds half of it.
            shutil.rmtree(folder.rename(folder.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}")))
        finally:
            os.close(descriptor)


def _idle_time_and_size(folder: Path) -> tuple[float, int]:
    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
    # Reading counts as use, since earlier releases take no lease.
    used = max([folder.stat().st_mtime, *(each.st_atime for each in files if each.st_size)])
    return time.time() - used, sum(each.st_size for each in files)


def _lock(folder: Path, *, shared: bool) -> int | None:
    """Lock a folder, and return the descriptor that holds the lock, or None if the folder was pruned meanwhile.

    An exclusive lock does not wait, but raises `OSError`.
    """
    path = folder / _LEASE_FILE
    if sys.platform == "win32":
        # Windows refuses to rename a folder in which a file is open, so an open file is lease enough.
        return os.open(path if shared else os.devnull, os.O_RDONLY | os.O_CREAT)
    # NFS gives an exclusive lock only on a file that is open for writing.
    descriptor = os.open(path, (os.O_RDONLY if shared else os.O_RDWR) | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return os.dup(descriptor)
        return None
    finally:
        os.close(descriptor)


def _mark_used(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)


def _release(folder: Path, descriptor: int | None) -> None:
    _mark_used(folder)
    if descriptor is not None:
        os.close(descriptor)


@cache
def source_digest(*modules: str) -> str:
    """Return a hash of these modules' files, which changes whenever their code does.

    A package counts whole, with its subpackages and data. Only the modules' parents are imported.
    """
    digest = hashlib.sha256()
    for module in modules:
        spec = importlib.util.find_spec(module)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(module)
        origin = Path(spec.origin)
        for source in sorted(origin.parent.rglob("*")) if spec.submodule_search_locations else [origin]:
            if source.is_file() and source.parent.name != "__pycache__":
                digest.update(source.read_bytes())
    return digest.hexdigest()
