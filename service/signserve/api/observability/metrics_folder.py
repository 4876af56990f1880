"""The folder in which several workers add up their metrics."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signserve.cache import Lease, prune, unwritable_cache

_SHARED_MEMORY = Path("/dev/shm")
_PREFIX = "signserve-metrics-"
# Only a server that was killed leaves its folder behind.
_MAX_IDLE_S = 60


@contextmanager
def shared_metrics_folder(cache_dir: Path) -> Iterator[None]:
    """Make the folder, and name it to the processes that are started meanwhile.

    It is in memory where the system allows. The workers map its files, and a process that writes to a mapped file on a
    full disk is killed with SIGBUS.
    """
    parent = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else cache_dir.absolute()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(dir=parent, prefix=_PREFIX, ignore_cleanup_errors=True)
    except OSError as error:
        raise unwritable_cache(error) from None
    with folder, Lease(Path(folder.name)):
        prune(parent, f"{_PREFIX}.+", _MAX_IDLE_S)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder.name
        yield
