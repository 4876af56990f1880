"""The GPU process, which runs the networks of all the workers.

Workers that each used the GPU would take turns at it, with small batches and a copy of every network.
"""

import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from weakref import WeakValueDictionary

from signserve.errors import CheckpointError, SetupError
from signserve.runtime.cuda.batcher import Batcher, Job
from signserve.runtime.cuda.channel import MEMORY_QUERY, REPLY, Channel, accept
from signserve.runtime.cuda.device import Device
from signserve.runtime.cuda.network import Network, load_network
from signserve.runtime.interface import Array

_IDLE_POLL_S = 0.1
# A batch that has run for longer may never end.
_LONGEST_BATCH_S = 5


class GpuServer:
    """Serves the `ClientRuntime`s that hold the other end of `link`."""

    def __init__(self, device: Device, link: socket.socket) -> None:
        self._device = device
        self._link = link
        self._batcher = Batcher()
        self._networks: WeakValueDictionary[bytes, Network] = WeakValueDictionary()
        self._loading = threading.Lock()

    def run(self, beat: Callable[[], None]) -> None:
        """Serve until no worker is left, or raise after a fatal CUDA error. It calls `beat` while all is well."""
        with selectors.DefaultSelector() as selector, suppress(EOFError):
            selector.register(self._link, selectors.EVENT_READ)
            while not self._device.failure:
                # No one call waits for both the sockets and the GPU, so a busy server polls them.
                for ready, _ in selector.select(0 if self._batcher.is_busy else _IDLE_POLL_S):
                    if ready.data:
                        self._read(ready.data, selector)
                    else:
                        self._accept(selector)
                self._batcher.advance(wait=False)
                if self._batcher.longest_run_s < _LONGEST_BATCH_S:
                    beat()
            raise SetupError(self._device.failure)

    def _accept(self, selector: selectors.BaseSelector) -> None:
        opened = accept(self._link)
        if isinstance(opened, Channel):
            selector.register(opened.socket, selectors.EVENT_READ, opened)
        else:
            threading.Thread(target=self._hold, args=(opened,), name="signserve-lease", daemon=True).start()

    def _read(self, channel: Channel, selector: selectors.BaseSelector) -> None:
        try:
            request = channel.receive()
        except ConnectionError:
            selector.unregister(channel.socket)
            return
        if request == MEMORY_QUERY:
            _reply(channel, self._device.reserved_bytes)
        # A worker that died may leave a request behind, and its network is gone.
        elif network := self._networks.get(request):
            self._batcher.add(network, Job(channel.row, partial(_succeed, channel), partial(_reply, channel, 0)))

    def _hold(self, lease: Connection) -> None:
        """Load the network that a worker asks for, and keep it until the worker lets go of it or dies."""
        with lease, suppress(EOFError, OSError):
            key = lease.recv()
            try:
                with self._loading:
                    if not (network := self._networks.get(key)):
                        lease.send(None)
                        network = self._networks[key] = load_network(lease.recv(), self._device)
            except CheckpointError as error:
                lease.send(str(error))
            else:
                lease.send(network.info)
                lease.recv()


def _succeed(channel: Channel, row: Array, batch: int) -> None:
    channel.floats[: len(row)] = row
    _reply(channel, batch)


def _reply(channel: Channel, number: int, reason: str = "") -> None:
    with suppress(ConnectionError):
        channel.socket.send(REPLY.pack(number) + reason.encode())
