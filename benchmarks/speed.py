"""signserve beside the stock stack, the same on LitServe, and bare MediaPipe. Linux only.

    python -m benchmarks.speed DATA [pictures|clips|streams|shortcuts|landmarks|throughput|workers|length|commands]...

DATA holds the data sets. The servers share one core and take turns, with the client on another.
"""

import argparse
import asyncio
import base64
import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.cases import FOOTAGE, FULL_SIZE, LETTERS, PAIR, WORDS, Case, clip_cases, clip_of, jpegs, picture_cases
from benchmarks.inputs import filmed, store_untrained
from benchmarks.load import Client, Reply, milliseconds
from benchmarks.measuring import (
    COLUMNS,
    OURS,
    Row,
    in_turns,
    label_of,
    latency_row,
    lone_row,
    of_the_means,
    rate_row,
    rates_of,
    ratio,
    running,
    streamed,
)
from benchmarks.servers.commands import CORES, pinned_servers, servers
from benchmarks.servers.stock_pipeline import decoded
from signserve.evaluation.scores import markdown_table
from tests.support.filming import jpeg
from tests.support.processes import ROOT, eventually, memory_mb, warm_workers


def pictures(data: Path) -> Iterator[Row]:
    with running(pinned_servers(), PAIR) as started:
        for case in picture_cases(data):
            alone = min(timeit.repeat(partial(decoded, case.files[0]), number=1, repeat=3)) * 1000
            replies = asyncio.run(in_turns(case, started))
            note = f"the decoder alone takes {alone:.0f} ms" if len(case.files) <= 2 else of_the_means(replies)
            yield latency_row(case.name, replies, note, compare=not case.peers_model)


def clips(data: Path) -> Iterator[Row]:
    with running(pinned_servers(), FULL_SIZE) as started:
        for case in clip_cases(data):
            replies = asyncio.run(in_turns(case, started))
            after = {
                name: np.median([1000 * each.seconds - json.loads(each.body)["latency_ms"]["decode"] for each in own])
                for name, own in replies.items()
            }
            yield latency_row(case.name, replies, f"{ratio(after)} after decoding")
    os.sched_setaffinity(0, CORES)
    with running(servers(CORES)) as started:
        case = next(clip_cases(data))
        yield latency_row(f"{case.name}, {len(CORES)} cores", asyncio.run(in_turns(case, started)), "")


def shortcuts(data: Path) -> Iterator[Row]:
    cases = [
        Case("Peers' shortcuts: 640 px JPEG", jpegs(data / "frames"), 5),
        Case("Peers' shortcuts: another signer", jpegs(data / "asl/rehman", 20), 3),
        Case("Peers' shortcuts: no hand", jpegs(data / "no-hands"), 5),
    ]
    with running(pinned_servers(), PEER_SHORTCUTS="true") as started:
        for case in cases:
            replies = asyncio.run(in_turns(case, started))
            yield latency_row(case.name, replies, of_the_means(replies))


def streams(data: Path) -> Iterator[Row]:
    """LitServe has no WebSocket."""
    with running({name: command for name, command in pinned_servers().items() if name != "litserve"}) as started:
        for footage, path in FOOTAGE.items():
            small = (cv2.resize(each, (640, 360), interpolation=cv2.INTER_AREA) for each in filmed(data / path, 720))
            texts = [base64.b64encode(jpeg(each)).decode() for each in small]
            replies = defaultdict(list)
            for turn in range(4):
                for name, server in started.items():
                    answers = list(streamed(server, texts))
                    replies[name] += answers if turn else []
            yield latency_row(f"Streamed frame, {footage}", replies, of_the_means(replies))


def landmarks(data: Path) -> Iterator[Row]:
    with running(pinned_servers()) as started:
        found = started[OURS].post("/v1/predict?landmarks=true", content=jpegs(data / "frames")[0]).json()
        body = {"hands": [{"landmarks": found["hands"][0]["landmarks"]}], "width": 480, "height": 640}
        yield rate_row(Case("Landmarks in, 8 clients, one core", [json.dumps(body).encode()], 2), started, 8)


def throughput(data: Path) -> Iterator[Row]:
    with running(servers(CORES)) as started:
        yield rate_row(Case(f"32 clients, {len(CORES)} cores", jpegs(data / "frames"), 3), started, 32)


def length(data: Path) -> Iterator[Row]:
    short, long = (clip_of(data / FOOTAGE["one hand"], 720, 4, repeats) for repeats in (1, 10))
    with running({OURS: pinned_servers()[OURS]}) as started:
        peak = partial(memory_mb, started[OURS].process.pid, "VmHWM")
        asyncio.run(in_turns(Case("", [short], 2, WORDS), started))
        peak_of_short = peak()
        # Ten short ones round each long one, so that the host's drift falls on both alike.
        replies = asyncio.run(in_turns(Case("", [short] * 5 + [long] + [short] * 5, 3, WORDS), started))[OURS]
        memory_times = peak() / peak_of_short
    seconds = np.reshape([each.seconds for each in replies], (-1, 11))
    time_times = seconds[:, 5].mean() / np.delete(seconds, 5, axis=1).mean()
    yield lone_row("A clip ten times as long", f"{time_times:.1f}× the time, {memory_times:.2f}× the peak memory")


def commands(data: Path) -> Iterator[Row]:
    for arguments in (["predict", ROOT / "examples/L.jpg"], ["--help"]):
        command = [Path(sys.executable).with_name("signserve"), *arguments]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        yield lone_row(f"`signserve {arguments[0]}`", f"{np.median(timeit.repeat(run, number=1, repeat=7)):.2f} s")


def workers(data: Path) -> Iterator[Row]:
    """One process against several, on a GPU if there is one. The answers are compared with one process on the CPU."""
    case, (command, probe) = Case("", jpegs(data / "asl/rehman"), 0), servers(CORES)[OURS]
    messages = case.messages(OURS)

    def one_by_one(server) -> list[Reply]:
        return asyncio.run(Client(server.base_url.port).in_a_loop(iter(messages), 1, lambda: True))

    with running({OURS: ([*command, "--workers", 1], probe)}) as started:
        on_the_cpu = list(map(label_of, one_by_one(started[OURS])))
    for count in sorted({1, max(1, len(CORES) // 4), max(1, len(CORES) // 2), len(CORES)}):
        with running({OURS: ([*command, "--device", "auto", "--workers", count], probe)}) as started:
            server = started[OURS]
            eventually(lambda server=server, count=count: len(warm_workers(server)) == count, 600)
            lone, clients = one_by_one(server), max(32, 4 * len(CORES))
            _, rate = rates_of(case._replace(rounds=3), started, clients)[OURS]
            same = np.mean([label_of(each) == label for each, label in zip(lone, on_the_cpu, strict=True)])
            name = f"{count} worker(s) on {server.get(f'/v1/models/{LETTERS}').json()['device']}, {clients} clients"
            yield [name, rate, "", "", "", f"{same:.1%}", f"a lone request takes {milliseconds(lone, 50):.1f} ms"]


def main() -> None:
    every_part = (pictures, clips, streams, shortcuts, landmarks, throughput, workers, length, commands)
    parts = {each.__name__: each for each in every_part}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as store:
        for recipe in (PAIR, FULL_SIZE):
            store_untrained(recipe, Path(store))
        os.environ["SIGNSERVE_MODEL_STORE"] = store
        for name in arguments.parts:
            os.sched_setaffinity(0, CORES)
            for row in parts[name](arguments.data):
                print(*row, sep=" | ", file=sys.stderr)
                rows.append(row)
    print("Times are p50 / p99 in ms. The ratio is against the better peer.\n")
    print(markdown_table(COLUMNS, rows))


if __name__ == "__main__":
    main()
