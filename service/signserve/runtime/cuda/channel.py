"""How a worker talks to the GPU process. It needs Linux.

The supervisor makes one pair of sockets, over which the workers pass further sockets. So there is no address that
another program could reach, and the kernel tells each side when the other has gone.
"""

import ctypes
import mmap
import os
import socket
import struct
from multiprocessing.connection import Connection
from typing import Self

import numpy as np

# A request is a network's key, or else this, which asks how much of the GPU's memory is reserved.
MEMORY_QUERY = b"?"
# A reply is this number, and after it the reason if the request failed.
REPLY = struct.Struct("q")
_LONGEST_MESSAGE = 4096
_MFD_CLOEXEC = 1


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Return two connected sockets that keep messages whole."""
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _anonymous_file() -> int:
    """Return a file in memory that goes with its last user. It does not count against Docker's small /dev/shm."""
    # Portable builds of Python lack `os.memfd_create`.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"signserve-channel", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Channel:
    """Carries one item at a time. Its row lies in shared memory, and only a few bytes go through the socket."""

    def __init__(self, connection: socket.socket, memory: int) -> None:
        self.socket = connection
        self.row = np.frombuffer(mmap.mmap(memory, 0), np.uint8)
        self.floats = self.row.view(np.float32)

    @classmethod
    def open(cls, link: socket.socket, size: int) -> Self:
        """Open a channel to the GPU process, with room for so many bytes."""
        ours, theirs = socket_pair()
        memory = _anonymous_file()
        try:
            os.ftruncate(memory, size + -size % mmap.PAGESIZE)
            socket.send_fds(link, [b"channel"], [theirs.fileno(), memory])
            return cls(ours, memory)
        finally:
            theirs.close()
            os.close(memory)

    def receive(self) -> bytes:
        """Return the next message, or raise `ConnectionError` if the other side has gone."""
        if not (message := self.socket.recv(_LONGEST_MESSAGE)):
            raise ConnectionResetError
        return message

    def __del__(self) -> None:
        self.socket.close()


def open_lease(link: socket.socket) -> Connection:
    """Open a connection on which to load one network, which stays loaded until the connection is closed."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        socket.send_fds(link, [b"lease"], [theirs.fileno()])
        return Connection(ours.detach())


def accept(link: socket.socket) -> Channel | Connection:
    """Return the channel or the lease that a worker has opened, or raise `EOFError` once no worker is left."""
    message, descriptors, _, _ = socket.recv_fds(link, _LONGEST_MESSAGE, 2)
    if not message:
        raise EOFError
    if message == b"lease":
        return Connection(descriptors[0])
    try:
        return Channel(socket.socket(fileno=descriptors[0]), descriptors[1])
    finally:
        os.close(descriptors[1])
