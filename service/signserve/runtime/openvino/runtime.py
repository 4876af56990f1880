"""The CPU runtime: OpenVINO on converted modules, in bf16 or int8 where the processor has them."""

import logging
import platform
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from signserve.cache import Lease
from signserve.errors import CheckpointError
from signserve.runtime.interface import Array, BatchObserver, ModuleSpec, Runner
from signserve.runtime.openvino.compiling import compile_cached
from signserve.runtime.openvino.conversions import MODEL_FILE, converted
from signserve.runtime.openvino.quiet_openvino import ov

log = logging.getLogger(__name__)

# On other processors, 8-bit networks have not been shown to be quicker.
_HAS_INT8 = platform.machine().lower() in ("x86_64", "amd64")


class CpuRuntime:
    """The `Runtime` for a CPU."""

    device = "cpu"
    failure = None

    def __init__(self, cache_dir: Path, cores: int, on_batch: BatchObserver) -> None:
        self.concurrency = cores
        self._cache_dir = cache_dir
        self._on_batch = on_batch
        self._core = ov.Core()
        self._has_bf16 = "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")

    def load(self, specs: Sequence[ModuleSpec]) -> list[Runner]:
        """Convert, compile and warm up a runner for each spec."""
        leases = self._converted(specs)
        # Each compilation uses one core.
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(self._compile, specs, leases))

    def prepare(self, specs: Sequence[ModuleSpec]) -> None:
        """Convert these specs in one child process, which saves importing torch for each."""
        self._converted(specs)

    def device_memory(self) -> None:
        """Return None, since a CPU has no memory of its own."""

    def _precision(self, spec: ModuleSpec) -> str:
        if spec.int8_builder and _HAS_INT8:
            return "int8"
        return "bf16" if self._has_bf16 and not spec.full_precision else "f32"

    def _converted(self, specs: Sequence[ModuleSpec]) -> list[Lease]:
        chosen = [
            replace(each, builder=each.int8_builder) if each.int8_builder and _HAS_INT8 else each for each in specs
        ]
        return converted(chosen, self._cache_dir)

    def _compile(self, spec: ModuleSpec, lease: Lease) -> Runner:
        precision = self._precision(spec)
        config = {
            # Of an 8-bit network, this covers the little that is not a convolution.
            "INFERENCE_PRECISION_HINT": "f32" if precision == "int8" else precision,
            # One single-threaded stream for each calling thread is the only shape that scales.
            "NUM_STREAMS": self.concurrency,
            "INFERENCE_NUM_THREADS": self.concurrency,
            # Pinning puts two processes on the same cores and halves both.
            "ENABLE_CPU_PINNING": False,
        }
        try:
            compiled = compile_cached(self._core, lease.folder / MODEL_FILE, config)
        except RuntimeError as error:
            log.error("%s", error)
            raise CheckpointError(
                f"OpenVINO cannot load its conversion. Delete openvino/{lease.folder.name} from the cache."
            ) from error
        runner = _CpuRunner(compiled, precision, self._on_batch, lease)
        runner.infer([each.example(1)[0] for each in spec.inputs])
        return runner


class _CpuRunner:
    """Runs a static batch of one: batching gains a CPU too little to be worth the wait."""

    def __init__(self, compiled: Any, precision: str, on_batch: BatchObserver, lease: Lease) -> None:
        self.engine = f"openvino-{precision}"
        # A worker that replaces this one will need the same files.
        self._lease = lease
        self._compiled = compiled
        self._on_batch = on_batch
        self._local = threading.local()

    def __call__(self, *inputs: Array) -> list[Array]:
        self._on_batch(1)
        return self.infer(inputs)

    def infer(self, inputs: Sequence[Array]) -> list[Array]:
        local = self._local
        if not hasattr(local, "request"):
            local.request = self._compiled.create_infer_request()
            # Using the request's own buffers skips OpenVINO's costly inspection of arguments.
            local.inputs = [tensor.data for tensor in local.request.input_tensors]
            local.outputs = [tensor.data for tensor in local.request.output_tensors]
        for buffer, item in zip(local.inputs, inputs, strict=True):
            buffer[0] = item
        local.request.infer(share_outputs=True)
        return [buffer[0].copy() for buffer in local.outputs]
