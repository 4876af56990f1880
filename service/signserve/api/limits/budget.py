"""Shares a fixed amount of something among clients: the bytes of uploads, or the slots for streams."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from prometheus_client import Gauge

from signserve.api.limits.clients import Client
from signserve.api.limits.interrupts import Interrupt
from signserve.errors import SignserveError

# An upload trickles if it has not grown by this factor in this time. Any that takes under a minute grows faster.
_GROWTH, _GROWTH_S = 1.05, 3


class Claim:
    """What one request or stream holds of a budget."""

    def __init__(self, budget: "Budget", client: Client, interrupt: Interrupt) -> None:
        self.client = client
        self.interrupt = interrupt
        self.size = 0
        self.is_uploading = False
        self._budget = budget
        self._grown_to, self._grown_s = 0, monotonic()

    @property
    def is_trickling(self) -> bool:
        """Whether it is an upload that has all but stopped."""
        return self.is_uploading and monotonic() - self._grown_s > _GROWTH_S

    def check_room(self, size: int) -> None:
        """Raise if room could not be made for `size`."""
        self._budget.victims(self, size, size)

    def resize(self, size: int, final_size: int = 0) -> None:
        """Hold `size` in place of what was held before, or raise. `final_size` is what it expects to grow to."""
        self._budget.resize(self, size, max(size, final_size))
        if size > _GROWTH * self._grown_to:
            self._grown_to, self._grown_s = size, monotonic()


class Budget:
    """A limit on the sum of its claims. Only the event loop may use it.

    When it is full, a claim takes room from uploads that trickle, from its own client's unfinished uploads of at least
    twice its size, and from clients that hold more than its own would. Those are refused, and otherwise it is.
    """

    def __init__(self, limit: int, gauge: Gauge, refusal: Callable[[], SignserveError]) -> None:
        self._limit = limit
        self._gauge = gauge
        self._refusal = refusal
        # Oldest first.
        self._claims: dict[Claim, None] = {}
        self._total = 0

    @contextmanager
    def claim(self, client: Client, interrupt: Interrupt) -> Iterator[Claim]:
        """Yield an empty claim, and give back what it holds afterwards. `interrupt` is called if it loses its room."""
        self._claims[claim := Claim(self, client, interrupt)] = None
        try:
            yield claim
        finally:
            self._remove(claim)

    def resize(self, claim: Claim, size: int, final_size: int) -> None:
        """Set a claim's size, refusing others if that makes room, or raise."""
        if claim not in self._claims:
            raise self._refusal()
        for victim in self.victims(claim, size, final_size):
            self._remove(victim)
            victim.interrupt(self._refusal())
        self._set(claim, size)

    def victims(self, claim: Claim, size: int, final_size: int) -> list[Claim]:
        """Return the claims that must go for `claim` to have `size`, or raise if too few would."""
        # Alone, any size must get through, or retrying would never help.
        others = self._total - claim.size
        lacking = min(others, others + size - self._limit)
        victims: list[Claim] = []
        candidates = self._giving_way_to(claim, final_size)
        while lacking > 0:
            if not (victim := next(candidates, None)):
                raise self._refusal()
            victims.append(victim)
            lacking -= victim.size
        return victims

    def _giving_way_to(self, claim: Claim, final_size: int) -> Iterator[Claim]:
        others = [each for each in reversed(self._claims) if each.size and each is not claim]
        totals = Counter({claim.client: final_size})
        for each in others:
            totals[each.client] += each.size
        # Among equals the newest goes first, since the least work has been done for it.
        others.sort(key=lambda each: (each.is_trickling, totals[each.client], each.is_uploading), reverse=True)
        for each in others:
            is_own_and_larger = each.client == claim.client and each.is_uploading and each.size >= 2 * final_size
            if each.is_trickling or is_own_and_larger or totals[each.client] > totals[claim.client]:
                totals[each.client] -= each.size
                yield each

    def _set(self, claim: Claim, size: int) -> None:
        self._total += size - claim.size
        claim.size = size
        self._gauge.set(self._total)

    def _remove(self, claim: Claim) -> None:
        self._claims.pop(claim, None)
        self._set(claim, 0)
