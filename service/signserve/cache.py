"""Writes files into the cache, and makes the keys that keep them up to date."""

import hashlib
import importlib.util
import uuid
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from signserve.errors import SetupError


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
