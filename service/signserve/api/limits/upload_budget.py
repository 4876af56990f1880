"""Bounds the bytes of uploads that are in memory at once."""

from prometheus_client import Gauge

from signserve.errors import OverloadedError


class UploadBudget:
    """Counts the bytes that each request or stream holds. Only the event loop may use it."""

    def __init__(self, limit: int, gauge: Gauge) -> None:
        self._limit = limit
        self._gauge = gauge
        self._held: dict[object, int] = {}
        self._total = 0

    def check_room(self, holder: object, size: int) -> None:
        """Raise `OverloadedError` if `holder` could not hold `size` bytes."""
        others = self._total - self._held.get(holder, 0)
        # Alone, any body under --max-body-bytes must get through, or retrying would never help.
        if others and others + size > self._limit:
            raise OverloadedError("The server holds all the uploads that it may (--max-held-bytes). Try again shortly.")

    def hold(self, holder: object, size: int) -> None:
        """Charge `holder` with `size` bytes in place of what it held before, or raise if they do not fit."""
        self.check_room(holder, size)
        self._total += size - self._held.get(holder, 0)
        self._held[holder] = size
        self._gauge.set(self._total)

    def release(self, holder: object) -> None:
        """Give back whatever `holder` holds."""
        self._total -= self._held.pop(holder, 0)
        self._gauge.set(self._total)
