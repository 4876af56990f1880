"""Lets another task end a request or a stream with an error."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from signserve.errors import SignserveError

type Interrupt = Callable[[SignserveError], None]


@asynccontextmanager
async def interruptible() -> AsyncIterator[Interrupt]:
    """Yield a function that cancels the block, which then raises the error that the function was given."""
    reasons: list[SignserveError] = []

    def interrupt(reason: SignserveError) -> None:
        if not reasons:
            reasons.append(reason)
            deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            yield interrupt
    except TimeoutError:
        if reasons:
            raise reasons[0] from None
        raise
