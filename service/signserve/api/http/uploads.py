"""Reads a request's body into memory, within the limits on its size and time."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from signserve.api.limits.upload_budget import UploadBudget
from signserve.errors import ClientGoneError, MalformedBodyError, SlowUploadError, TooLargeError, UnsupportedMediaError
from signserve.settings import Settings

_LONGEST_STALL_S = 15
_INFLATED_STEP = 1 << 20
# Lets zlib take the header of either gzip or deflate.
_EITHER_HEADER = 32 + zlib.MAX_WBITS


async def read_body(request: Request, settings: Settings, upload_budget: UploadBudget) -> bytes:
    """Return a request's body, decompressed. It is charged to the request until the caller releases that."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise UnsupportedMediaError("Content-Encoding may be gzip or deflate. Pictures need no compressing.")
    # Only checked: holding what is merely promised would let idle uploads shut everyone out.
    declared = int(request.headers.get("content-length", 0))
    _check_size(declared, settings)
    upload_budget.check_room(request, declared)

    chunks, size = [], 0

    def keep(chunk: bytes) -> None:
        nonlocal size
        size += len(chunk)
        _check_size(size, settings)
        upload_budget.hold(request, size)
        chunks.append(chunk)

    inflater = None if encoding == "identity" else zlib.decompressobj(_EITHER_HEADER)
    now = asyncio.get_running_loop().time
    deadline, received, more = now() + settings.upload_timeout, 0, True
    try:
        while more:
            async with asyncio.timeout_at(min(deadline, now() + _LONGEST_STALL_S)):
                message = await request.receive()
            if message["type"] == "http.disconnect":
                raise ClientGoneError("The upload stopped before its end.")
            chunk, more = message.get("body", b""), message.get("more_body", False)
            _check_size(received := received + len(chunk), settings)
            if not inflater:
                keep(chunk)
            # In steps, since a few bytes can inflate a thousandfold.
            while inflater and not inflater.eof:
                keep(inflated := await asyncio.to_thread(inflater.decompress, chunk, _INFLATED_STEP))
                chunk = inflater.unconsumed_tail
                if not chunk and len(inflated) < _INFLATED_STEP:
                    break
            if inflater and inflater.eof and (chunk or inflater.unused_data):
                raise zlib.error("there is more after its end")
        if inflater and received and not inflater.eof:
            raise zlib.error("it is cut off")
    except TimeoutError:
        raise SlowUploadError(
            f"The upload took over {settings.upload_timeout:g} seconds (--upload-timeout), "
            f"or stalled for {_LONGEST_STALL_S}."
        ) from None
    except zlib.error as error:
        raise MalformedBodyError(f"The body is not the {encoding} that Content-Encoding declares: {error}.") from None
    return b"".join(chunks)


@asynccontextmanager
async def cancel_on_disconnect(request: Request) -> AsyncIterator[None]:
    """Cancel the block if the client leaves. The body must have been read already."""

    async def wait_for_disconnect() -> None:
        await request.receive()
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            waiting = asyncio.create_task(wait_for_disconnect())
            try:
                yield
            finally:
                waiting.cancel()
    except TimeoutError:
        raise ClientGoneError("The client left before its answer.") from None


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        raise TooLargeError(f"The body is over the limit of {settings.max_body_bytes:,} bytes (--max-body-bytes).")
