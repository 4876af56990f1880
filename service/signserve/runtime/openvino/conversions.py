"""The cache of modules converted for OpenVINO. A child process fills it, so torch stays out of ours."""

import hashlib
import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from signserve.cache import DRAFT_PREFIX, Lease, prune, read_verified, source_digest, unwritable_cache, write_checksum
from signserve.errors import CheckpointError
from signserve.runtime.interface import ModuleSpec

log = logging.getLogger(__name__)

_CONVERTER = "signserve.runtime.openvino.converter"
MODEL_FILE = "model.xml"
_FILES = (MODEL_FILE, "model.bin")
# Many times what the largest backbone takes. Every worker waits for the lock that a conversion holds.
_MAX_SECONDS_PER_NETWORK = 600


def converted(specs: Sequence[ModuleSpec], cache_dir: Path) -> list[Lease]:
    """Return a lease on the folder of each spec's OpenVINO model, converting those that are missing or damaged."""
    folders = [cache_dir / _key(spec) for spec in specs]
    leases = [Lease(folder) for folder in folders]
    missing = {folder: each for folder, each in zip(folders, specs, strict=True) if not _is_intact(folder)}
    if missing:
        log.info("Converting %d network(s) for this CPU; the result is cached", len(missing))
        try:
            cache_dir.mkdir(parents=True, exist_ok=True)
            # Every worker sees a new version at once. One converts it, and the others find it done.
            with FileLock(cache_dir / ".lock"):
                if missing := {folder: each for folder, each in missing.items() if not _is_intact(folder)}:
                    # The cache grows only here.
                    prune(cache_dir)
                    _convert(missing, cache_dir)
        except OSError as error:
            raise unwritable_cache(error) from None
    return leases


def _convert(jobs: dict[Path, ModuleSpec], cache_dir: Path) -> None:
    with tempfile.TemporaryDirectory(dir=cache_dir.absolute(), prefix=DRAFT_PREFIX) as scratch:
        drafts = {Path(scratch, folder.name): spec for folder, spec in jobs.items()}
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", _CONVERTER],
                input=pickle.dumps(drafts),
                capture_output=True,
                timeout=_MAX_SECONDS_PER_NETWORK * len(jobs),
                # torch.export makes folders under TMPDIR, and the cache is the only place we may write.
                env={**os.environ, "TMPDIR": scratch, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        except subprocess.TimeoutExpired as error:
            raise CheckpointError(f"The network's conversion was stopped after {error.timeout:g} seconds.") from None
        if child.returncode:
            last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CheckpointError(f"The network cannot be converted: {last_line or child.returncode}")
        for draft, folder in zip(drafts, jobs, strict=True):
            for name in _FILES:
                write_checksum(folder / name, (draft / name).read_bytes())
                (draft / name).replace(folder / name)


def _is_intact(folder: Path) -> bool:
    return all(read_verified(folder / name) is not None for name in _FILES)


def _key(spec: ModuleSpec) -> str:
    """Return a hash of all that shapes a conversion. The precision is left out, since it is chosen when compiling."""
    module = spec.builder.partition(":")[0]
    code = source_digest(module.rpartition(".")[0] or module, _CONVERTER)
    return hashlib.sha256(spec.weights + f"{spec}{code}{_library_versions()}".encode()).hexdigest()[:32]


@cache
def _library_versions() -> list[str]:
    return [version(library) for library in ("openvino", "torch", "timm")]
