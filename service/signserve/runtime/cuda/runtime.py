"""The GPU runtime: half precision, channels-last, CUDA graphs and dynamic batching."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from signserve.errors import CheckpointError
from signserve.runtime.cuda.batcher import Batcher
from signserve.runtime.interface import Array, BatchObserver, ModuleSpec, Runner
from signserve.runtime.layout import to_channels_last

log = logging.getLogger(__name__)

BATCH_SIZES = (1, 2, 4, 8, 16, 32)
_WARM_UP_STEPS = 3

# Computes outputs from the present contents of fixed input buffers.
type Step = Callable[[], list[Tensor]]


class CudaRuntime:
    """The `Runtime` for one NVIDIA GPU."""

    concurrency = BATCH_SIZES[-1]

    def __init__(self, index: int, on_batch: BatchObserver) -> None:
        self.device = f"cuda:{index}"
        self._batcher = Batcher(BATCH_SIZES[-1], on_batch)
        self._batcher.submit(lambda _: [torch.cuda.set_device(index)], None).result()  # type: ignore[func-returns-value]

    def load(self, specs: Sequence[ModuleSpec]) -> list[Runner]:
        """Return a runner for each spec, with a CUDA graph for each batch size."""
        return [BatchedRunner(each, self.device, self._batcher, capture_graph) for each in specs]

    def prepare(self, specs: Sequence[ModuleSpec]) -> None:
        """Do nothing, since each network is captured as it is loaded."""

    def device_memory(self) -> int:
        """Return the bytes that torch has reserved on the GPU."""
        return torch.cuda.memory_reserved(self.device)


def capture_graph(step: Step) -> Step:
    """Record a step as a CUDA graph, and return a step that replays it."""
    # cuDNN chooses its kernels and workspaces on first use, which must happen outside the capture.
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(_WARM_UP_STEPS):
            step()
    torch.cuda.current_stream().wait_stream(side_stream)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = step()

    def replay() -> list[Tensor]:
        graph.replay()
        return outputs

    return replay


class BatchedRunner:
    """The `Runner` for a GPU, which joins concurrent calls into batches.

    Only the batcher's thread touches the device.
    """

    def __init__(self, spec: ModuleSpec, device: str, batcher: Batcher, capture: Callable[[Step], Step]) -> None:
        self._inputs = spec.inputs
        self._device = device
        self._batcher = batcher
        self._dtype = torch.float32 if spec.full_precision else torch.float16
        try:
            module = spec.build()
            mode = batcher.submit(lambda _: [self._prepare(module, capture)], None).result()
        except Exception as error:
            raise CheckpointError(f"The network cannot run on {device}: {error}") from error
        self.engine = f"cuda-{mode}-{'f32' if spec.full_precision else 'f16'}"

    def __call__(self, *inputs: Array) -> list[Array]:
        """Run one item, in a batch with whichever others are waiting."""
        given = [(item.shape, item.dtype.name) for item in inputs]
        if given != list(self._inputs):
            # Caught here, one wrong item cannot fail the batch it would have joined.
            raise ValueError(f"The network takes {self._inputs}, not {given}")
        return self._batcher.submit(self._run_batch, inputs).result()

    def _prepare(self, module: nn.Module, capture: Callable[[Step], Step]) -> str:
        self._module = module.to(self._device, self._dtype)
        to_channels_last(module)
        self._buffers = [torch.from_numpy(each.example(BATCH_SIZES[-1])).to(self._device) for each in self._inputs]
        eager = {size: self._eager_step(size) for size in BATCH_SIZES}
        try:
            self._steps = {size: capture(step) for size, step in eager.items()}
            # New contents expose a graph that froze the inputs it was captured with.
            for buffer in self._buffers:
                buffer.copy_(buffer.flip(0))
            for size, step in self._steps.items():
                torch.testing.assert_close(step(), eager[size](), rtol=1e-2, atol=1e-2)
        except (AssertionError, RuntimeError) as error:
            log.warning("CUDA graphs failed their check, so this network runs eagerly: %s", error)
            self._steps = eager
            self._steps[1]()
            return "eager"
        return "graphs"

    def _eager_step(self, size: int) -> Step:
        def step() -> list[Tensor]:
            batch = [buffer[:size] for buffer in self._buffers]
            outputs = self._module(*(x.to(self._dtype) if x.is_floating_point() else x for x in batch))
            return [output.float() for output in ([outputs] if isinstance(outputs, Tensor) else outputs)]

        return step

    def _run_batch(self, items: list[tuple[Array, ...]]) -> list[list[Array]]:
        count = len(items)
        for buffer, column in zip(self._buffers, zip(*items, strict=True), strict=True):
            buffer[:count].copy_(torch.from_numpy(np.stack(column)))
        step = self._steps[next(size for size in BATCH_SIZES if size >= count)]
        outputs = [output[:count].to("cpu", copy=True).numpy() for output in step()]
        return [[output[row] for output in outputs] for row in range(count)]
