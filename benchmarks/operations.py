"""What happens to a server on loopback when its models change, it is overloaded, runs long, or loses a worker.

    python -m benchmarks.operations PICTURES [swaps|overload|clips|soak|kill|bomb|memory|fairness]...

PICTURES is a folder of JPEGs of hands. Linux only.
"""

import argparse
import asyncio
import base64
import gc
import hashlib
import json
import os
import shutil
import signal
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import safetensors.numpy

from benchmarks.limits import fairness, memory
from benchmarks.load import Client, for_seconds, milliseconds, request, statuses
from benchmarks.servers.commands import pinned_servers
from tests.media.test_images import png
from tests.support.filming import held, video
from tests.support.processes import eventually, listening, logged, memory_mb, serving, warm_workers
from tests.support.versions import write_version

_PREDICT = "/v1/models/asl-alphabet/predict"


async def swaps(pictures: list[bytes]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        write_version(store / "mine/1")
        with serving("--model-store", store, "--models", "mine", "--workers", 2) as server:
            workers = eventually(lambda: warm_workers(server)[1:] and warm_workers(server))
            messages = cycle(request("/v1/models/mine/predict", each) for each in pictures)
            client = Client(server.base_url.port)
            await client.in_a_loop(messages, 4, for_seconds(5))
            before = sum(map(memory_mb, workers))
            swapping = asyncio.create_task(asyncio.to_thread(_swap, server, Path(scratch)))
            replies = await client.in_a_loop(messages, 4, lambda: not swapping.done())
            corrupt, after = await swapping, sum(map(memory_mb, workers))
    results = [json.loads(reply.body) for reply in replies if reply.status == 200]
    versions = {result["model"]["version"] for result in results}
    mislabelled = sum(
        not each["label"].endswith(f"@{result['model']['version']}")
        for result in results
        for each in result["predictions"]
    )
    return (
        f"{statuses(replies)}; {len(versions)} versions answered, {len(versions & corrupt)} of the {len(corrupt)} "
        f"corrupt; {mislabelled} mislabelled; p99 {milliseconds(replies, 99):.0f} ms; {before:.0f} to {after:.0f} MB"
    )


def _swap(server, scratch: Path) -> set[int]:
    """Twenty versions, each with weights of its own. One in four is cut off."""
    corrupt = set()
    for number in range(2, 22):
        draft = write_version(scratch / str(number))
        tensors = safetensors.numpy.load_file(draft / "weights.safetensors")
        tensors["landmarks.head.bias"] += np.random.default_rng().normal(0, 0.01, tensors["landmarks.head.bias"].shape)
        weights = safetensors.numpy.save(tensors)
        manifest = json.loads((draft / "manifest.json").read_text()) | {"sha256": hashlib.sha256(weights).hexdigest()}
        (draft / "manifest.json").write_text(json.dumps(manifest))
        corrupt |= {number} if number % 4 == 0 else set()
        (draft / "weights.safetensors").write_bytes(weights[: len(weights) // 2] if number in corrupt else weights)
        shutil.copytree(draft, scratch / "store/mine" / str(number))
        news = f"mine:{number} cannot be served" if number in corrupt else f'mine is answered by version {number}"'
        while server.log.read_text().count(news) < 2:
            time.sleep(0.5)
    time.sleep(1)
    return corrupt


async def overload(pictures: list[bytes]) -> str:
    with listening(*pinned_servers()["signserve"]) as server:
        client, messages = Client(server.base_url.port), cycle(request(_PREDICT, each) for each in pictures)
        await client.in_a_loop(messages, 4, for_seconds(2))
        before = len(await client.in_a_loop(messages, 4, for_seconds(15))) / 15
        started = time.perf_counter()
        replies, probes = await asyncio.gather(
            client.at_a_rate(messages, 10 * before, 60),
            Client(server.base_url.port).at_a_rate(cycle([request("/healthz")]), 10, 60),
        )
        answered = [reply for reply in replies if reply.status == 200]
        goodput = len(answered) / (time.perf_counter() - started)
        # On both sides, since a shared host's speed drifts.
        peak = (before + len(await client.in_a_loop(messages, 4, for_seconds(15))) / 15) / 2
    return (
        f"peak {peak:.1f}/s; {statuses(replies)}; goodput {goodput / peak:.1%}; "
        f"p99 of the 200s {milliseconds(answered, 99):.0f} ms; slowest /healthz {milliseconds(probes, 100):.0f} ms"
    )


async def clips(pictures: list[bytes]) -> str:
    clip = request(_PREDICT, video(held(("L", 30))))
    with serving() as server:
        client, frames = Client(server.base_url.port), cycle(request(_PREDICT, each) for each in pictures)
        alone = await client.at_a_rate(frames, 15, 5)
        beside, read = await asyncio.gather(
            client.at_a_rate(frames, 15, 10), client.in_a_loop(cycle([clip]), 4, for_seconds(10))
        )
    return (
        f"frames p99 {milliseconds(alone, 99):.0f} ms alone, and {milliseconds(beside, 99):.0f} ms beside four "
        f"clients posting 30 s clips; frames {statuses(beside)}; clips {statuses(read)}"
    )


async def soak(pictures: list[bytes]) -> str:
    with serving("--workers", 1) as server:
        hands = server.post(f"{_PREDICT}?landmarks=true", content=pictures[0]).json()["hands"]
        landmarks = {"hands": hands, "width": 480, "height": 640}
        clip = request("/v1/predict", video(held(("L", 0.5))))
        mix = [clip]
        for picture in islice(cycle(pictures), 10):
            text = base64.b64encode(picture).decode()
            tensor = {"name": "media", "datatype": "BYTES", "shape": [1], "data": [text]}
            mix += [
                request(_PREDICT, picture),
                request("/v1/predict", json.dumps({"image": text}).encode()),
                request("/v2/models/sibi-alphabet/infer", json.dumps({"inputs": [tensor]}).encode()),
                request(f"{_PREDICT}-batch", json.dumps({"items": [landmarks, {}]}).encode()),
                *[request(_PREDICT, json.dumps(landmarks).encode())] * 2,
                request(_PREDICT, picture[:5000]),
                request(_PREDICT, b"text"),
                request("/v1/models/unknown/predict", picture),
                request("/metrics"),
            ]
        client = Client(server.base_url.port)
        await client.in_a_loop(islice(cycle(mix), 3000), 8, lambda: True)
        warm = memory_mb(server.process.pid)
        replies = await client.in_a_loop(islice(cycle(mix), 50_000), 8, lambda: True)
        after = memory_mb(server.process.pid)
    return f"{statuses(replies)}; {warm:.1f} to {after:.1f} MB, {after / warm - 1:+.1%}"


async def kill(pictures: list[bytes]) -> str:
    with serving("--workers", 2) as server:
        eventually(lambda: warm_workers(server)[1:])
        client, messages = Client(server.base_url.port), cycle(request(_PREDICT, each) for each in pictures)
        load = asyncio.create_task(client.in_a_loop(messages, 16, for_seconds(15)))
        await asyncio.sleep(3)
        victim = Counter(line["pid"] for line in logged(server) if "status" in line).most_common(1)[0][0]
        os.kill(victim, signal.SIGKILL)
        killed = time.perf_counter()
        await asyncio.to_thread(eventually, lambda: server.log.read_text().count('"Ready"') == 3)
        back = time.perf_counter() - killed
        return f"16 clients: {statuses(await load)}; the replacement was warm after {back:.1f} s"


async def bomb(_: list[bytes]) -> str:
    with serving() as server:
        client = Client(server.base_url.port)
        replies = [await client.send(request(_PREDICT, png(side, side, 8, []))) for side in (60_000, 10_000) * 10]
    return f"{statuses(replies)}; slowest {milliseconds(replies, 100):.0f} ms"


def main() -> None:
    runs = {each.__name__: each for each in (swaps, overload, clips, soak, kill, bomb, memory, fairness)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("runs", nargs="*", default=runs)
    arguments = parser.parse_args()
    pictures, cores = [each.read_bytes() for each in sorted(arguments.pictures.glob("*.jpg"))], os.sched_getaffinity(0)
    # With so many replies held, a collection here would be timed as the server's pause.
    gc.disable()
    for name in arguments.runs:
        print(f"{name}: {asyncio.run(runs[name](pictures))}", flush=True)
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
