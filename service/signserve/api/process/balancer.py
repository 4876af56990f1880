"""Balances new connections among the workers. `benchmarks/ablation.py` measures what that gains.

Left to the kernel, the idlest worker accepts a whole burst of connections, and keeps them while the others idle.
"""

import asyncio
import ctypes
import logging
import multiprocessing
import select
import socket
from collections.abc import Callable, Sized
from typing import NamedTuple

log = logging.getLogger(__name__)

# The count of a worker that takes no connections.
ABSENT = 2**31 - 1
# Then it accepts all the same, so that a stuck worker holds no client up.
_HEAD_START_S = 0.003
_PAUSE_AFTER_ERROR_S = 0.1
# A thread cannot be cancelled, so it waits no longer than this at a time.
_LONGEST_SELECT_S = 0.2


class WorkerSlot(NamedTuple):
    """One worker's entry in an array in shared memory, which holds how many connections each has open."""

    counts: "ctypes.Array[ctypes.c_int32]"
    number: int

    def report(self, connections: int) -> None:
        """Record this worker's number of connections."""
        self.counts[self.number] = connections

    def fewest(self) -> int:
        """Return the smallest number of connections that any worker has."""
        return min(self.counts[:])


def create_slots(workers: int) -> list[WorkerSlot]:
    """Create the shared array, and return each worker's slot in it."""
    counts = multiprocessing.RawArray(ctypes.c_int32, [ABSENT] * workers)
    return [WorkerSlot(counts, number) for number in range(workers)]


async def accept_balanced(
    listener: socket.socket, slot: WorkerSlot, connections: Sized, new_protocol: Callable[[], asyncio.Protocol]
) -> None:
    """Accept connections until cancelled, giving a head start to any worker that has fewer."""
    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    while True:
        slot.report(len(connections))
        await _readable(listener)
        if len(connections) > slot.fewest():
            await asyncio.sleep(_HEAD_START_S)
        try:
            connection, _ = listener.accept()
            await loop.connect_accepted_socket(new_protocol, connection)
        except (BlockingIOError, ConnectionError):
            continue
        except OSError as error:
            log.error("A connection could not be accepted: %s", error)
            await asyncio.sleep(_PAUSE_AFTER_ERROR_S)


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    try:
        loop.add_reader(descriptor := listener.fileno(), ready.set)
    except NotImplementedError:
        # Windows' event loop has no readers. Its other loop has, but is limited to 512 sockets.
        await asyncio.to_thread(select.select, [listener], [], [], _LONGEST_SELECT_S)
        return
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
