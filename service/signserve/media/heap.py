"""Keeps glibc's heaps from staying as large as the largest pictures made them. Without glibc it does nothing."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Above a 1080p frame, and below the blocks of 16 MB that Pillow makes a large picture of.
_SMALLEST_MAPPED_BYTES = 12_000_000
# As much as glibc comes to keep by itself, which it no longer works out once either threshold is set.
_MOST_SPARE_BYTES = 64_000_000


def map_large_blocks() -> None:
    """Make this process take large blocks straight from the system, and give them back when they are freed.

    A block from a heap must be zeroed or copied to grow, and Pillow and Python do so under the interpreter's lock.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _SMALLEST_MAPPED_BYTES)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, _MOST_SPARE_BYTES)


def trim_heap() -> None:
    """Give the free pages of the heaps back to the system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
