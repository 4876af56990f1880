"""Reads a request's body into memory, within the limits on its size and time."""

import asyncio
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request

from signserve.api.limits.budget import Claim
from signserve.api.limits.interrupts import Interrupt
from signserve.errors import ClientGoneError, MalformedBodyError, SlowUploadError, TooLargeError, UnsupportedMediaError
from signserve.settings import Settings

_LONGEST_STALL_S = 15
_INFLATED_STEP = 1 << 20
# Lets zlib take the header of either gzip or deflate.
_EITHER_HEADER = 32 + zlib.MAX_WBITS


async def read_body(request: Request, settings: Settings, claim: Claim) -> bytes:
    """Return a request's body, decompressed, and charge it to `claim`."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise UnsupportedMediaError("Content-Encoding may be gzip or deflate. Pictures need no compressing.")
    # Only checked: holding what is merely promised would let idle uploads shut everyone out.
    declared = int(request.headers.get("content-length", 0))
    _check_size(declared, settings)
    claim.check_room(declared)
    claim.is_uploading = True
    # It grows in place, where joining a list of chunks would need the memory twice.
    body = io.BytesIO()

    def keep(chunk: bytes) -> None:
        _check_size(size := body.tell() + len(chunk), settings)
        claim.resize(size, declared)
        body.write(chunk)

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
    claim.is_uploading = False
    return body.getvalue()


@contextmanager
def interrupt_on_disconnect(request: Request, interrupt: Interrupt) -> Iterator[None]:
    """Call `interrupt` if the client leaves during the block. The body must have been read already."""

    async def wait_for_disconnect() -> None:
        await request.receive()
        interrupt(ClientGoneError("The client left before its answer."))

    waiting = asyncio.create_task(wait_for_disconnect())
    try:
        yield
    finally:
        waiting.cancel()


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        raise TooLargeError(f"The body is over the limit of {settings.max_body_bytes:,} bytes (--max-body-bytes).")
