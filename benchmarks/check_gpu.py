"""Checks that a GPU gives the CPU's answers, also while versions change under load, and measures its speed.

It needs no data. It draws hands, and varies the photo and the clip in `examples/`. Linux only.
"""

import argparse
import asyncio
import hashlib
import json
import multiprocessing
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, cycle, islice, product
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image, ImageOps

from benchmarks.load import Client, Reply, for_seconds, milliseconds, request
from signserve.runtime.resources import usable_cores
from tests.support.drawing import POSES, draw_hand, encoded
from tests.support.filming import moving, video
from tests.support.processes import ROOT, eventually, listening, logged, metric, warm_workers

# The devices round differently. Now and then that changes which hand is found, and with it the answer.
_MOST_WRONG, _MOST_MEDIAN_DIFFERENCE = 0.05, 0.02
# The CPU's lead for its best label, below which either label is right.
_TIE = 0.2
_LEAST_TOTAL = 0.05
_SWAPPED, _SOURCE = "swapped", ROOT / "model_store/asl-alphabet/1"
_CORES_PER_CLIENT_PROCESS = 8

type Files = dict[str, list[bytes]]


def made_up_files(count: int | None) -> Files:
    photo = Image.open(ROOT / "examples/L.jpg").convert("RGB")
    turned = [photo.rotate(degrees, Image.Resampling.BICUBIC) for degrees in range(-18, 19, 4)]
    drawn = [draw_hand(pose, tilt=tilt, palm=palm) for tilt, palm, pose in product((0, -12, 12), (0.3, 0.24), POSES)]
    ways = [((-0.2, 0), (0.2, 0)), ((0, 0.1), (0, -0.1))]
    clips = [video(moving(pose, *way)) for way, pose in islice(product(ways, POSES), count)]
    return {
        "image": [encoded(each, quality=90) for each in (*drawn, *turned, *map(ImageOps.mirror, turned))][:count],
        "clip": [*clips, (ROOT / "examples/BLV.mp4").read_bytes()][:count],
    }


@contextmanager
def started(module: str, *arguments: object) -> Iterator:
    """A server, once all its workers are warm."""
    with listening([sys.executable, "-m", module, "serve", *arguments], "/readyz") as server:
        server.workers = int(eventually(lambda: server.log.read_text().partition(" worker(s)")[0].split()[-1:])[0])
        eventually(lambda: server.log.read_text().count('"Ready"') >= server.workers, 300)
        yield server


def answers(server, files: Files) -> dict[str, list[dict[str, float]]]:
    """The probabilities that each bundled model gives for each file, supposing that it shows a sign."""

    def probabilities(model: dict, file: bytes) -> dict[str, float]:
        response = server.post(f"/v1/models/{model['name']}/predict?top_k={len(model['labels'])}", content=file)
        given = {each["label"]: each["probability"] for each in response.raise_for_status().json()["predictions"]}
        # Most files show none of a model's signs, and probabilities near zero would agree whatever the GPU did.
        total = max(sum(given.values()), _LEAST_TOTAL)
        return {label: probability / total for label, probability in given.items()}

    models = [each for each in server.get("/v1/models").json()["models"] if each["name"] != _SWAPPED]
    return {model["name"]: [probabilities(model, file) for file in files[model["kind"]]] for model in models}


def compare(server, files: Files, on_cpu: dict) -> Iterator[str]:
    print("\n| Model | Engines | Files | Same label | Near ties that differ | Wrong | Median difference |")
    print("| --- " * 7 + "|")
    for name, on_gpu in answers(server, files).items():
        outcomes, differences = Counter(), []
        for expected, got in zip(on_cpu[name], on_gpu, strict=True):
            best, chosen = next(iter(expected), None), next(iter(got), None)
            tied = best and chosen and expected[best] - expected[chosen] < _TIE
            outcomes["same" if best == chosen else "tied" if tied else "wrong"] += 1
            differences.append(
                max((abs(expected.get(each, 0) - got.get(each, 0)) for each in expected | got), default=0)
            )
        engines = sorted({*server.get(f"/v1/models/{name}").json()["engines"].values()})
        cells = [name, " ".join(engines), len(on_gpu), *(outcomes[each] for each in ("same", "tied", "wrong"))]
        print("|", " | ".join(map(str, cells)), f"| {np.median(differences):.4f} |")
        if outcomes["wrong"] > _MOST_WRONG * len(on_gpu) or np.median(differences) > _MOST_MEDIAN_DIFFERENCE:
            yield f"{name} does not give the CPU's answers."


def _load(port: int, messages: list[bytes], clients: int, seconds: float) -> list[Reply]:
    replies = asyncio.run(Client(port).in_a_loop(cycle(messages), clients, for_seconds(seconds)))
    return [reply._replace(body=b"") for reply in replies]


def measure(server, photos: list[bytes], seconds: float) -> Iterator[str]:
    print("\n| Clients | Photos a second | p50 | p99 | Mean batch |\n" + "| --- " * 5 + "|")
    messages = [request("/v1/models/asl-alphabet/predict", each) for each in photos]
    most = max(1, usable_cores() // _CORES_PER_CLIENT_PROCESS)
    with multiprocessing.get_context("fork").Pool(most) as pool:
        pool.starmap(_load, [(server.base_url.port, messages, 2 * server.workers, seconds / 4)] * most)
        for clients in sorted({1, *(server.workers * each for each in (1, 2, 3, 4))}):
            shares = [len(each) for each in np.array_split(range(clients), most) if len(each)]
            before = np.array([metric(server, f"batch_size_{part}") for part in ("sum", "count")])
            began = time.perf_counter()
            replies = [*chain(*pool.starmap(_load, [(server.base_url.port, messages, n, seconds) for n in shares]))]
            rate = len(replies) / (time.perf_counter() - began)
            items, batches = np.array([metric(server, f"batch_size_{part}") for part in ("sum", "count")]) - before
            p50, p99 = milliseconds(replies, 50), milliseconds(replies, 99)
            print(f"| {clients} | {rate:.0f} | {p50:.1f} ms | {p99:.1f} ms | {items / batches:.1f} |")
            if failed := Counter(reply.status for reply in replies if reply.status != 200):
                yield f"Requests of {clients} clients failed, with these statuses: {dict(failed)}."


def write_version(store: Path, number: int) -> None:
    """The bundled model with its classes shifted by `number`, so that only its own weights fit its labels."""
    manifest = json.loads((_SOURCE / "manifest.json").read_text())
    tensors = safetensors.numpy.load_file(_SOURCE / "weights.safetensors")
    heads = [f"{member}.head.{part}" for member in manifest["calibrations"][0]["voters"] for part in ("weight", "bias")]
    weights = safetensors.numpy.save(tensors | {name: np.roll(tensors[name], number, axis=0) for name in heads})
    manifest |= {"labels": np.roll(manifest["labels"], number).tolist(), "sha256": hashlib.sha256(weights).hexdigest()}
    draft = shutil.copytree(_SOURCE, store.with_name("draft"))
    (draft / "weights.safetensors").write_bytes(weights)
    (draft / "manifest.json").write_text(json.dumps(manifest))
    (store / _SWAPPED).mkdir(parents=True, exist_ok=True)
    draft.rename(store / _SWAPPED / str(number))


def swap(server, store: Path, photos: list[bytes], swaps: int) -> Iterator[str]:
    """Checks each answer against the one that the same photo got from the idle server."""
    paths = [f"/v1/models/{name}/predict" for name in (_SWAPPED, "asl-digits")]
    idle = [(path, photo, server.post(path, content=photo).json()) for photo, path in product(photos, paths)]
    sure = [(request(path, photo), answer) for path, photo, answer in idle if _is_sure(answer)]
    memory_before, times, versions, wrong = metric(server, "gpu_memory_bytes"), [], set(), []

    def publish() -> None:
        for number in range(2, 2 + swaps):
            write_version(store, number)
            with server.log.open() as log:
                log.seek(0, 2)
                news, text = f'{_SWAPPED} is answered by version {number}"', ""
                while text.count(news) < server.workers:
                    time.sleep(0.1)
                    text += log.read()
                    assert "cannot be served" not in text, "A version could not be loaded"
                    assert "Replacing" not in text, "A process of the server failed"
        time.sleep(1)

    async def ask(client: Client, first: int, publishing: asyncio.Future) -> None:
        for message, expected in islice(cycle(sure), first, None):
            if publishing.done():
                return
            reply = await client.send(message)
            times.append(reply._replace(body=b""))
            answer = json.loads(reply.body) if reply.status == 200 else {}
            if answer.get("label") != expected["label"]:
                wrong.append(reply)
            elif answer["model"]["name"] == _SWAPPED:
                versions.add(answer["model"]["version"])

    async def run() -> None:
        client, publishing = Client(server.base_url.port), asyncio.ensure_future(asyncio.to_thread(publish))
        await asyncio.gather(publishing, *(ask(client, each, publishing) for each in range(2 * server.workers)))

    asyncio.run(run())
    print(
        f"\n{swaps} swaps under load: {len(times)} requests, {len(wrong)} wrong or failed, {len(versions)} versions "
        f"answered; p99 {milliseconds(times, 99):.0f} ms, slowest {milliseconds(times, 100):.0f} ms; GPU memory from "
        f"{memory_before / 1e6:.0f} to {metric(server, 'gpu_memory_bytes') / 1e6:.0f} MB"
    )
    if wrong or 1 + swaps not in versions:
        yield f"Answers were wrong while versions changed: {wrong[:1]}"


def _is_sure(answer: dict) -> bool:
    return answer["status"] == "ok" and answer["predictions"][0]["probability"] > 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda or cuda:N")
    parser.add_argument("--workers", type=int, help="by default, the server's own choice")
    parser.add_argument("--photos", type=Path, help="a folder of your own JPEGs, in place of the made-up ones")
    parser.add_argument("--stand-in", action="store_true", help="a short run, with the CPU standing in for the GPU")
    options = parser.parse_args()
    module, count, seconds, swaps = ("signserve", None, 5, 20)
    if options.stand_in:
        module, count, seconds, swaps = "benchmarks.servers.cpu_as_gpu", 3, 2, 2
    workers = options.workers or (2 if options.stand_in else None)
    files = made_up_files(count)
    if options.photos:
        files["image"] = [path.read_bytes() for path in sorted(options.photos.rglob("*.jpg"))]

    with tempfile.TemporaryDirectory() as scratch:
        store, began = Path(scratch, "store"), time.perf_counter()
        write_version(store, 1)
        arguments = ["--device", options.device, "--model-store", store, *(["--workers", workers] if workers else [])]
        with started(module, *arguments) as server:
            print(f"{len(warm_workers(server))} worker(s) were warm after {time.perf_counter() - began:.0f} s.")
            with started("benchmarks.servers.unrounded", "--device", "cpu", "--workers", 1) as reference:
                on_cpu = answers(reference, files)
            faults = [
                *compare(server, files, on_cpu),
                *measure(server, files["image"], seconds),
                *swap(server, store, files["image"], swaps),
            ]
            complaints = Counter(line["message"] for line in logged(server) if line["level"] != "info")
    for message, times in complaints.items():
        print(f"The server logged, {times} time(s): {message}")
    if faults:
        sys.exit("\n".join(["\nFailed.", *faults]))
    print("\nPassed, with the CPU standing in for the GPU." if options.stand_in else "\nPassed.")


if __name__ == "__main__":
    try:
        main()
    except AssertionError as error:
        sys.exit(f"Failed. {error}")
