"""The GPU runtime of a process that owns its GPU."""

import queue
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future

from signserve.errors import CheckpointError
from signserve.runtime.cuda.batcher import Batcher, Job
from signserve.runtime.cuda.device import Device
from signserve.runtime.cuda.network import Network, load_network
from signserve.runtime.cuda.rows import NetworkInfo, input_layout, pack
from signserve.runtime.cuda.runner import THREADS_PER_CORE, GpuRunner, Run
from signserve.runtime.interface import Array, BatchObserver, ModuleSpec, Runner

# None ends the thread that reads it.
type _Jobs = queue.SimpleQueue[tuple[Network, Job] | None]


class CudaRuntime:
    """The `Runtime` for one NVIDIA GPU. One thread joins the calls of all the others into batches."""

    def __init__(self, device: Device, cores: int, on_batch: BatchObserver) -> None:
        self.device = device.name
        self.concurrency = min(THREADS_PER_CORE * cores, Network.max_batch)
        self._device = device
        self._on_batch = on_batch
        self._jobs: _Jobs = queue.SimpleQueue()
        threading.Thread(target=_run_batches, args=(self._jobs,), name="signserve-batcher", daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    @property
    def failure(self) -> str | None:
        """The fatal CUDA error, if there has been one."""
        return self._device.failure

    def load(self, specs: Sequence[ModuleSpec]) -> list[Runner]:
        """Return a runner for each spec, with a CUDA graph for each batch size."""
        return [GpuRunner(spec, self._load) for spec in specs]

    def prepare(self, specs: Sequence[ModuleSpec]) -> None:
        """Do nothing, since each network is captured as it is loaded."""

    def device_memory(self) -> int:
        """Return the bytes that torch has reserved on the GPU."""
        return self._device.reserved_bytes

    def _load(self, spec: ModuleSpec) -> tuple[NetworkInfo, Run]:
        network, layout = load_network(spec, self._device), input_layout(spec)

        def run(inputs: Sequence[Array]) -> Array:
            answer: Future[tuple[Array, int]] = Future()
            job = Job(
                pack(layout, inputs),
                lambda row, batch: answer.set_result((row.copy(), batch)),
                lambda reason: answer.set_exception(CheckpointError(reason)),
            )
            self._jobs.put((network, job))
            row, batch = answer.result()
            if batch:
                self._on_batch(batch)
            return row

        return network.info, run


def _run_batches(jobs: _Jobs) -> None:
    batcher = Batcher()
    while True:
        while not (batcher.is_busy and jobs.empty()):
            if (queued := jobs.get()) is None:
                return
            batcher.add(*queued)
        # Or the last network to run could not be freed.
        queued = None
        # Polling would keep the interpreter's lock from the threads that decode.
        batcher.advance(wait=True)
