"""A network on a GPU: half precision, channels-last, and a CUDA graph for each size of batch."""

import logging
import weakref
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from signserve.errors import CheckpointError
from signserve.runtime.cuda.device import Device, Step
from signserve.runtime.cuda.probe import first_line
from signserve.runtime.cuda.rows import NetworkInfo, input_layout, pack
from signserve.runtime.interface import Array, ModuleSpec
from signserve.runtime.layout import to_channels_last

log = logging.getLogger(__name__)

BATCH_SIZES = (1, 2, 4, 8, 16, 32)
_LONGEST_REASON = 400


def load_network(spec: ModuleSpec, device: Device) -> "Network":
    """Load a network, while others go on running. It is freed when nothing refers to it."""
    try:
        module = spec.build()
        return device.call(lambda: Network(spec, module, device))
    except Exception as error:
        reason = " ".join(str(error).split())[:_LONGEST_REASON]
        raise CheckpointError(f"The network cannot run on {device.name}: {reason}") from error


class Network:
    """Runs one batch at a time, on a stream of its own. An item goes in as one row, and comes out as one."""

    max_batch = BATCH_SIZES[-1]

    def __init__(self, spec: ModuleSpec, module: nn.Module, device: Device) -> None:
        self.device = device
        self._stream = device.new_stream()
        self._finished = device.new_event()
        device.use(self._stream)
        dtype = torch.float32 if spec.full_precision else device.half_precision
        to_channels_last(module.to(device.name, dtype))

        layout = input_layout(spec)
        items = zip(*(each.example(self.max_batch) for each in spec.inputs), strict=True)
        examples = np.stack([pack(layout, item) for item in items])
        inputs = torch.tensor(examples, device=device.name)
        shapes = [tuple(each.shape[1:]) for each in _forward(spec, module, dtype, inputs[:1])]
        outputs = torch.empty(self.max_batch, sum(int(np.prod(shape)) for shape in shapes), device=device.name)
        # Pinned, so that the GPU copies them while this process does other work.
        pinned_inputs, pinned_outputs = (
            torch.empty(each.shape, dtype=each.dtype, pin_memory=device.is_cuda) for each in (inputs, outputs)
        )
        self._rows_in, self._rows_out = pinned_inputs.numpy(), pinned_outputs.numpy()
        # Sliced ahead for each number of items, since a slice takes as long as starting a copy.
        self._buffers = [
            [each[:count] for each in (pinned_inputs, inputs, outputs, pinned_outputs)]
            for count in range(self.max_batch + 1)
        ]

        # The largest first, whose memory the others then reuse. The graphs read the module that these steps hold.
        self._eager: dict[int, Step] = {
            size: partial(_step, spec, module, dtype, inputs[:size], outputs[:size]) for size in reversed(BATCH_SIZES)
        }
        self._steps = self._eager
        mode = "graphs" if device.has_graphs and self._try_graphs(examples) else "eager"
        self.info = NetworkInfo(f"cuda-{mode}-{'f32' if dtype == torch.float32 else 'f16'}", shapes)

    def launch(self, rows: Sequence[Array]) -> None:
        """Start a batch. A row may be longer than the network's inputs."""
        count, width = len(rows), self._rows_in.shape[1]
        for number, row in enumerate(rows):
            self._rows_in[number] = row[:width]
        pinned_inputs, inputs, outputs, pinned_outputs = self._buffers[count]
        self.device.use(self._stream)
        inputs.copy_(pinned_inputs, non_blocking=True)
        self._steps[next(size for size in BATCH_SIZES if size >= count)]()
        pinned_outputs.copy_(outputs, non_blocking=True)
        self._finished.record(self._stream)

    def is_finished(self) -> bool:
        """Return whether `results` would return without waiting."""
        return bool(self._finished.query())

    def results(self) -> Array:
        """Wait for the batch, and return a row for each item and then some. The next batch overwrites them."""
        self._finished.synchronize()
        return self._rows_out

    def _try_graphs(self, examples: Array) -> bool:
        """Switch to graphs, if they can be captured and give the eager answers."""
        device = self.device
        # This also lets cuDNN choose its kernels, which it cannot do during a capture.
        expected = {size: self._run(examples[:size]) for size in BATCH_SIZES}
        # Other items in the buffers expose a graph that ignores its inputs, or leaves its outputs as they were.
        self._run(examples[::-1])
        try:
            graphs = device.capture(list(self._eager.values()))
            weakref.finalize(self, device.free_later, graphs).atexit = False
            self._steps = {size: graph.replay for size, graph in zip(self._eager, graphs, strict=True)}
            for size in BATCH_SIZES:
                np.testing.assert_allclose(self._run(examples[:size]), expected[size], rtol=1e-2, atol=1e-2)
        except (AssertionError, RuntimeError) as error:
            device.check()
            # Running eagerly would cure neither.
            if device.failure or isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):
                raise
            log.warning("CUDA graphs failed their check, so this network runs eagerly: %s", first_line(error))
            self._steps = self._eager
            return False
        return True

    def _run(self, rows: Array) -> Array:
        self.launch(list(rows))
        return self.results()[: len(rows)].copy()


def _forward(spec: ModuleSpec, module: nn.Module, dtype: torch.dtype, rows: Tensor) -> Sequence[Tensor]:
    batch = []
    for each, (field, offset, *_) in zip(spec.inputs, (input_layout(spec).fields or {}).values(), strict=True):
        values = rows[:, offset : offset + field.itemsize].view(getattr(torch, each.dtype))
        values = values.reshape(-1, *each.shape).contiguous()
        batch.append(values.to(dtype) if values.is_floating_point() else values)
    outputs: Tensor | Sequence[Tensor] = module(*batch)
    return [outputs] if isinstance(outputs, Tensor) else outputs


def _step(spec: ModuleSpec, module: nn.Module, dtype: torch.dtype, inputs: Tensor, outputs: Tensor) -> None:
    parts = _forward(spec, module, dtype, inputs)
    outputs.copy_(torch.cat([part.reshape(len(inputs), -1).float() for part in parts], dim=1))
