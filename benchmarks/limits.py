"""The runs of `benchmarks.operations` that press on a server's memory and on its fairness, under a cap on memory."""

import asyncio
import gzip
import io
import json
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, contextmanager, suppress
from itertools import cycle

import numpy as np
import pillow_heif
import psutil
from PIL import Image
from websockets.asyncio.client import connect

from benchmarks.load import Client, Reply, for_seconds, milliseconds, request, statuses
from signserve.settings import Settings
from tests.support.drawing import encoded
from tests.support.filming import held, video
from tests.support.processes import listening, memory_mb
from tests.support.sockets import begin_post

_PREDICT = "/v1/models/asl-alphabet/predict"
_CAP_BYTES = 3 * 2**30
# Longer than the server takes to give freed memory back.
_SETTLE_S = 3
_QUICK_HEIC = {"enc_params": {"preset": "ultrafast"}, "chroma": 420}


@contextmanager
def _capped_server() -> Iterator:
    """The cap is on all the memory that the process may write to, touched or not, so it is stricter than a pod's."""
    command = ["prlimit", f"--data={_CAP_BYTES}", sys.executable, "-m", "signserve", "serve", "--workers", 1]
    with listening(command, "/readyz") as server, ProcessPoolExecutor(1) as server.prober:
        server.peak_mb = 0
        yield server


def _probe(port: int, pid: int, count: int) -> tuple[list[Reply], float]:
    """The answers to some probes, and the most memory that the server and its children had meanwhile."""

    async def probe() -> tuple[list[Reply], float]:
        client, replies, peak_mb = Client(port), [], memory_mb(pid, "VmHWM")
        for _ in range(count):
            replies.append(await client.send(request("/healthz")))
            # A child may end at any moment.
            with suppress(OSError, IndexError, psutil.Error):
                children = psutil.Process(pid).children()
                peak_mb = max(peak_mb, memory_mb(pid) + sum(memory_mb(each.pid, "VmHWM") for each in children))
            await asyncio.sleep(0.04)
        return replies, max(peak_mb, memory_mb(pid, "VmHWM"))

    return asyncio.run(probe())


async def _probed[Outcome](server, work: Awaitable[Outcome]) -> tuple[Outcome, str]:
    """Probes from another process, so that this one's large uploads are not timed as the server's pauses."""

    async def probe(count: int) -> list[Reply]:
        job = server.prober.submit(_probe, server.base_url.port, server.process.pid, count)
        replies, peak_mb = await asyncio.wrap_future(job)
        server.peak_mb = max(server.peak_mb, peak_mb)
        return replies

    probes, working = await probe(1), asyncio.ensure_future(work)
    while not working.done():
        probes += await probe(10)
    assert all(each.status == 200 for each in probes), statuses(probes)
    return await working, f"slowest /healthz {milliseconds(probes, 100):.0f} ms"


def _largest_files(photo: bytes) -> Iterator[tuple[str, bytes]]:
    """A photo at the limit on pixels in every format, and as a video at the limit for those."""
    pillow_heif.register_heif_opener()
    small = Image.open(io.BytesIO(photo))
    image = small.resize((8000, Settings().max_pixels // 8000), Image.Resampling.BILINEAR)
    palette = small.quantize().resize(image.size)
    clear = image.convert("RGBA")
    clear.putpixel((0, 0), (0, 0, 0, 0))
    yield "JPEG", encoded(image)
    yield "progressive JPEG", encoded(image, progressive=True, subsampling="4:4:4")
    yield "PNG", encoded(image, "PNG", compress_level=1)
    yield "PNG with alpha", encoded(clear, "PNG", compress_level=1)
    yield "WebP", encoded(image, "WEBP", method=0)
    yield "WebP with alpha", encoded(clear, "WEBP", method=0)
    yield "AVIF", encoded(image, "AVIF", speed=10)
    yield "AVIF with alpha", encoded(clear, "AVIF", speed=10)
    yield "HEIC", encoded(image, "HEIF", **_QUICK_HEIC)
    pillow_heif.encode("RGB;16", image.size, (np.uint16(257) * image).tobytes(), deep := io.BytesIO(), **_QUICK_HEIC)
    yield "10-bit HEIC", deep.getvalue()
    yield "GIF", encoded(palette, "GIF")
    # In full colour it would be over the limit on bytes.
    yield "BMP", encoded(palette, "BMP")
    yield "4K H.264", video([np.asarray(small.resize((4096, 2160)))] * 10)


async def memory(pictures: list[bytes]) -> str:
    lines = []
    with _capped_server() as server:
        client, pid = Client(server.base_url.port), server.process.pid
        await client.send(request(_PREDICT, pictures[0]))
        idle = memory_mb(pid)

        async def until_let_in(message: bytes) -> Reply:
            """Eight BMPs are over the limit on held bytes, so some must come again, as a 503 tells them to."""
            going = for_seconds(60)
            while (reply := await client.send(message)).status == 503 and going():
                await asyncio.sleep(2)
            return reply

        async def eight_at_once(file: bytes) -> list[Reply]:
            messages = [request(_PREDICT, file), request(_PREDICT, file[: len(file) * 95 // 100])] * 4
            return await asyncio.gather(*map(until_let_in, messages))

        for name, file in _largest_files(pictures[0]):
            replies, slowest = await _probed(server, eight_at_once(file))
            lines.append(
                f"{name}: valid {statuses(replies[::2])}; cut off {statuses(replies[1::2])}; "
                f"peak so far {server.peak_mb:.0f} MB; {slowest}"
            )
        await asyncio.sleep(_SETTLE_S)
        summary = f"idle {idle:.0f} MB, peak {server.peak_mb:.0f} MB, afterwards {memory_mb(pid):.0f} MB"
    return "\n  ".join([summary, *lines])


async def fairness(pictures: list[bytes]) -> str:
    lines = []
    with _capped_server() as server:
        for case in (_busy_streams, _idle_streams, _trickling_uploads, _nested_json, _long_clips):
            outcome, slowest = await _probed(server, case(server, pictures))
            lines.append(f"{outcome}; {slowest}")
        summary = f"peak {server.peak_mb:.0f} MB"
    return "\n  ".join([summary, *lines])


async def _photos(server, pictures: list[bytes], seconds: float) -> str:
    replies = await Client(server.base_url.port).at_a_rate(cycle(request(_PREDICT, p) for p in pictures), 5, seconds)
    return f"photos {statuses(replies)}, p99 {milliseconds(replies, 99):.0f} ms"


async def _open_streams(server, count: int, stack: AsyncExitStack) -> list:
    address = f"ws://127.0.0.1:{server.base_url.port}/v1/models/asl-alphabet/stream"
    sockets = [await stack.enter_async_context(connect(address, proxy=None, compression=None)) for _ in range(count)]
    for socket in sockets:
        assert json.loads(await socket.recv())["type"] == "ready"
    return sockets


async def _busy_streams(server, pictures: list[bytes]) -> str:
    answered, going = Counter(), for_seconds(22)

    async def film(socket) -> None:
        for picture in cycle(pictures):
            await socket.send(picture)
            answered[socket] += json.loads(await socket.recv())["type"] == "result"
            if not going():
                return

    async with AsyncExitStack() as stack:
        filming = asyncio.gather(*map(film, await _open_streams(server, 64, stack)))
        await asyncio.sleep(1)
        photos = await _photos(server, pictures, 20)
        await filming
    return f"beside 64 busy streams: {photos}; {min(answered.values())} to {max(answered.values())} frames a stream"


async def _idle_streams(server, pictures: list[bytes]) -> str:
    async with AsyncExitStack() as stack:
        for socket in await _open_streams(server, 10, stack):
            await socket.send(pictures[0].ljust(15_000_000))
            await socket.recv()
        return f"beside ten idle streams whose last frame was 15 MB: {await _photos(server, pictures, 3)}"


async def _trickling_uploads(server, pictures: list[bytes]) -> str:
    body = bytes(100_000_000)
    uploads = [await asyncio.to_thread(begin_post, server, body, sent=-1) for _ in range(3)]
    photos = await _photos(server, pictures, 3)
    for each in uploads:
        each.close()
    return f"beside three unfinished uploads of 100 MB: {photos}"


async def _nested_json(server, _: list[bytes]) -> str:
    body = gzip.compress(b"[" + b",".join([b"[" * 150 + b"]" * 150] * 100_000) + b"]")
    client, message = Client(server.base_url.port), request(_PREDICT, body, **{"Content-Encoding": "gzip"})
    replies = await asyncio.gather(*(client.send(message) for _ in range(4)))
    return f"four bodies of 30 MB of nested brackets, gzipped: {statuses(replies)}"


async def _long_clips(server, _: list[bytes]) -> str:
    client = Client(server.base_url.port)
    short, long = (request(_PREDICT, video(held(("L", each)), encoding={"preset": "ultrafast"})) for each in (1, 60))
    started, reading = time.perf_counter(), asyncio.gather(*(client.send(long) for _ in range(3)))
    await asyncio.sleep(0.5)
    passing, replies = await client.send(short), await reading
    return (
        f"a 1 s clip behind three of 60 s: {statuses([passing])} in {passing.seconds:.1f} s, "
        f"and those {statuses(replies)} in {time.perf_counter() - started:.1f} s"
    )
