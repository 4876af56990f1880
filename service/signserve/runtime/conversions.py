"""The cache of modules converted for OpenVINO. A child process fills it, so torch stays out of ours."""

import hashlib
import importlib.util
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

from signserve.errors import CheckpointError, SetupError
from signserve.runtime.interface import Blueprint

log = logging.getLogger(__name__)

_CONVERTER = "signserve.runtime.converter"


def converted(blueprints: Sequence[Blueprint], cache_dir: Path) -> list[Path]:
    """The path of each blueprint's OpenVINO model."""
    folders = [cache_dir / _key(blueprint) for blueprint in blueprints]
    missing = {folder: each for folder, each in zip(folders, blueprints, strict=True) if not folder.exists()}
    if missing:
        log.info("Converting %d network(s) for this CPU; the result is cached", len(missing))
        try:
            _convert(missing, cache_dir)
        except OSError as error:
            raise SetupError(f"Cannot write to the cache ({error}). Name another with --cache-dir.") from None
    return [folder / "model.xml" for folder in folders]


def _convert(jobs: dict[Path, Blueprint], cache_dir: Path) -> None:
    cache_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_dir.absolute(), prefix=".") as scratch:
        drafts = {Path(scratch, folder.name): blueprint for folder, blueprint in jobs.items()}
        child = subprocess.run(
            [sys.executable, "-P", "-m", _CONVERTER],
            input=pickle.dumps(drafts),
            capture_output=True,
            # torch.export makes folders under TMPDIR, and the cache is the only place we may write.
            env={**os.environ, "TMPDIR": scratch, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if child.returncode:
            last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CheckpointError(f"The network cannot be converted: {last_words or child.returncode}")
        for draft, folder in zip(drafts, jobs, strict=True):
            try:
                draft.rename(folder)
            except OSError:
                # Another process may have converted the same thing meanwhile.
                if not folder.exists():
                    raise


def _key(blueprint: Blueprint) -> str:
    """Covers all that shapes the result. Precision is not in it: that is chosen when compiling."""
    digest = hashlib.sha256(blueprint.weights)
    digest.update(repr(blueprint).encode())
    digest.update(_code_digest(blueprint.builder.partition(":")[0]))
    return digest.hexdigest()[:32]


@cache
def _code_digest(builder_module: str) -> bytes:
    sources = [*sorted(_source_of(builder_module).parent.glob("*.py")), _source_of(_CONVERTER)]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    digest.update(" ".join(map(version, ("openvino", "torch", "timm"))).encode())
    return digest.digest()


def _source_of(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise SetupError(f"There is no module {module} to build a network from.")
    return Path(spec.origin)
