"""The `Runner` for a GPU, whether this process owns the GPU or another does."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from signserve.runtime.cuda.rows import NetworkInfo
from signserve.runtime.interface import Array, ModuleSpec

log = logging.getLogger(__name__)

# A thread spends most of a request waiting for its batches, and meanwhile others use its core.
THREADS_PER_CORE = 4

# Runs one item, in a batch with whichever others are waiting, and returns its row of outputs.
type Run = Callable[[Sequence[Array]], Array]


class GpuRunner:
    """Checks what goes to a network and what comes back. An item that overflows half precision is run again in full."""

    def __init__(self, spec: ModuleSpec, load: Callable[[ModuleSpec], tuple[NetworkInfo, Run]]) -> None:
        self._spec = spec
        self._load = load
        self._expected = [(each.shape, np.dtype(each.dtype)) for each in spec.inputs]
        self._info, self._run = load(spec)
        self.engine = self._info.engine
        self._run_in_full: Run | None = None
        self._loading = threading.Lock()

    def __call__(self, *inputs: Array) -> list[Array]:
        """Return one item's outputs."""
        given = [(item.shape, item.dtype) for item in inputs]
        if given != self._expected:
            raise ValueError(f"The network takes {self._spec.inputs}, not {given}")
        row = self._run(inputs)
        if not (self._spec.full_precision or np.isfinite(row).all()):
            row = self._in_full_precision()(inputs)
        return self._info.unpack(row)

    def _in_full_precision(self) -> Run:
        with self._loading:
            if not self._run_in_full:
                log.warning("A network overflowed in half precision. Such items are run again in full precision.")
                _, self._run_in_full = self._load(replace(self._spec, full_precision=True))
            return self._run_in_full
