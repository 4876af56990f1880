"""The GPU runtime of a worker, which leaves the GPU to the GPU process and so needs no torch."""

import hashlib
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection

from signserve.errors import CheckpointError
from signserve.runtime.cuda.channel import MEMORY_QUERY, REPLY, Channel, open_lease
from signserve.runtime.cuda.rows import NetworkInfo, input_layout, pack
from signserve.runtime.cuda.runner import THREADS_PER_CORE, GpuRunner, Run
from signserve.runtime.interface import Array, BatchObserver, ModuleSpec, Runner

# Enough for most networks. Only what is written takes memory.
_USUAL_CHANNEL_BYTES = 1 << 20


class ClientRuntime:
    """The `Runtime` that sends each item to the GPU process, where it joins those of the other workers in a batch."""

    def __init__(self, device: str, link: socket.socket, cores: int, on_batch: BatchObserver) -> None:
        self.device = device
        self.concurrency = THREADS_PER_CORE * cores
        self.failure: str | None = None
        self._link = link
        self._on_batch = on_batch
        self._free_channels: list[Channel] = []

    def load(self, specs: Sequence[ModuleSpec]) -> list[Runner]:
        """Return a runner for each spec. A network that another worker has loaded is shared with it."""
        return [GpuRunner(spec, self._load) for spec in specs]

    def prepare(self, specs: Sequence[ModuleSpec]) -> None:
        """Do nothing, since each network is captured as it is loaded."""

    def device_memory(self) -> int:
        """Return the bytes that the GPU process has reserved on the GPU."""
        with self._channel(0) as channel:
            return _ask(channel, MEMORY_QUERY)

    def _load(self, spec: ModuleSpec) -> tuple[NetworkInfo, Run]:
        key, layout = hashlib.sha256(spec.weights + repr(spec).encode()).digest(), input_layout(spec)
        with self._noting_failure():
            lease = open_lease(self._link)
            lease.send(key)
            if (info := lease.recv()) is None:
                lease.send(spec)
                info = lease.recv()
        if isinstance(info, str):
            raise CheckpointError(info)
        length = info.output_length

        # It holds the lease, which closes when it is collected.
        def run(inputs: Sequence[Array], _lease: Connection = lease) -> Array:
            with self._channel(max(layout.itemsize, 4 * length)) as channel:
                pack(layout, inputs, channel.row)
                if batch := _ask(channel, key):
                    self._on_batch(batch)
                return channel.floats[:length].copy()

        return info, run

    @contextmanager
    def _channel(self, size: int) -> Iterator[Channel]:
        """Lend a channel. After an error it is dropped, since its reply may still be to come."""
        with self._noting_failure():
            try:
                channel = self._free_channels.pop()
            except IndexError:
                channel = None
            if channel is None or len(channel.row) < size:
                channel = Channel.open(self._link, max(size, _USUAL_CHANNEL_BYTES))
            yield channel
            self._free_channels.append(channel)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (ConnectionError, EOFError):
            self.failure = "The GPU process has ended."
            raise CheckpointError(self.failure) from None


def _ask(channel: Channel, request: bytes) -> int:
    channel.socket.send(request)
    reply = channel.receive()
    if reason := reply[REPLY.size :]:
        raise CheckpointError(reason.decode(errors="replace"))
    number: int = REPLY.unpack(reply)[0]
    return number
