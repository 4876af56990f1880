"""Reads media files, and lists those in a folder."""

import mimetypes
from contextlib import suppress
from pathlib import Path

from signserve.errors import InvalidRequestError, SignserveError
from signserve.media.formats import SIGNATURE_BYTES, file_format

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def read_file(path: Path) -> bytes:
    """Return a file's bytes, or raise an error that names it."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidRequestError(f"Cannot read {path}: {error.strerror}.") from error


def visible_files(folder: Path, pattern: str) -> list[Path]:
    """Return the files that match a glob, in order, without hidden ones and those that file managers leave behind."""
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.is_file()
        and not any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in path.relative_to(folder).parts)
    ]


def media_files(folder: Path) -> list[Path]:
    """Return the pictures and clips at any depth of a folder, in order."""
    return [path for path in visible_files(folder, "**/*") if _is_media(path)]


def _is_media(path: Path) -> bool:
    with suppress(OSError, SignserveError), path.open("rb") as file:
        return bool(file_format(file.read(SIGNATURE_BYTES)))
    # The name counts too, so that an empty or unsupported picture is reported and not passed over.
    return (mimetypes.guess_type(path.name)[0] or "").startswith(("image/", "video/"))
