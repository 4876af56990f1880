"""Gets MediaPipe's two hand networks, which signserve does not redistribute, and caches them."""

import hashlib
import logging
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from signserve.cache import unwritable_cache, write_atomically
from signserve.errors import SetupError

log = logging.getLogger(__name__)

MEDIAPIPE_VERSION = "0.10.21"

# One platform's wheel serves all: only two data files are taken from it.
_DOWNLOAD = (
    f"pip download mediapipe=={MEDIAPIPE_VERSION} --no-deps --only-binary=:all: "
    "--platform manylinux_2_28_x86_64 --python-version 3.12"
)
_HOW_TO_SUPPLY = (
    f"On a machine with a package index run `python -m {_DOWNLOAD}`, copy the wheel here, "
    "and run `signserve fetch --from <the wheel>`."
)
_SHA256 = {
    "mediapipe/modules/palm_detection/palm_detection_full.tflite": (
        "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54"
    ),
    "mediapipe/modules/hand_landmark/hand_landmark_full.tflite": (
        "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3"
    ),
}


class HandWeights(NamedTuple):
    """The TFLite files of the two networks."""

    palm: bytes
    landmark: bytes


def hand_weights(cache_dir: Path, wheel: Path | None = None) -> HandWeights:
    """Return the networks from `wheel` if given, and else from the cache or a download."""
    folder = cache_dir / "hands"
    cached = [folder / Path(member).name for member in _SHA256]
    if wheel is None and (weights := _read_files(cached)):
        return weights
    try:
        weights = _read_wheel(wheel) if wheel else _download(folder)
        for path, content in zip(cached, weights, strict=True):
            write_atomically(path, content)
    except OSError as error:
        raise unwritable_cache(error) from None
    return weights


def _verified(contents: list[bytes]) -> HandWeights | None:
    genuine = [hashlib.sha256(content).hexdigest() for content in contents] == list(_SHA256.values())
    return HandWeights(*contents) if genuine else None


def _read_files(paths: list[Path]) -> HandWeights | None:
    try:
        return _verified([path.read_bytes() for path in paths])
    except OSError:
        return None


def _read_wheel(wheel: Path) -> HandWeights:
    try:
        with zipfile.ZipFile(wheel) as archive:
            weights = _verified([archive.read(member) for member in _SHA256])
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise SetupError(f"Cannot read the hand networks from {wheel}: {error}. {_HOW_TO_SUPPLY}") from None
    if not weights:
        raise SetupError(f"The hand networks in {wheel} have the wrong SHA-256. {_HOW_TO_SUPPLY}")
    return weights


def _download(folder: Path) -> HandWeights:
    log.info("Downloading the hand networks (Apache-2.0), once: mediapipe %s, 36 MB", MEDIAPIPE_VERSION)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        quietly = ["--no-cache-dir", "--no-input", "--disable-pip-version-check", "--retries", "1"]
        pip = subprocess.run(
            [sys.executable, "-P", "-m", *_DOWNLOAD.split(), "--dest", scratch, *quietly],
            capture_output=True,
            text=True,
        )
        if pip.returncode:
            reason = pip.stderr.strip().rpartition("\n")[2]
            raise SetupError(f"The hand networks could not be downloaded ({reason}). {_HOW_TO_SUPPLY}")
        return _read_wheel(next(Path(scratch).glob("*.whl")))
