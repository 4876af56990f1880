"""signserve beside the stock stack, the same on LitServe, and bare MediaPipe. Linux only.

    python -m benchmarks.speed DATA [pictures|clips|streams|landmarks|throughput|length|commands]...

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
import time
import timeit
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.cases import FOOTAGE, FULL_SIZE, LETTERS, PAIR, WORDS, Case, clip_cases, clip_of, jpegs, picture_cases
from benchmarks.inputs import FPS, filmed, store_untrained
from benchmarks.load import Client, Reply, for_seconds, milliseconds
from benchmarks.peers import CORES, pinned_servers, servers
from benchmarks.stock_pipeline import decoded
from signserve.training.evaluation import markdown_table
from tests.filming import jpeg
from tests.processes import ROOT, listening, memory_mb
from tests.streaming import next_message, streaming

OURS = "signserve"
_COLUMNS = ["Case", "signserve", "Stock", "LitServe", "Ratio", "Same answer", "Note"]

Row = list[str]


@contextmanager
def running(commands: dict, *more_models: str) -> Iterator[dict]:
    only = {"SIGNSERVE_MODELS": ",".join([LETTERS, WORDS, *more_models])}
    with ExitStack() as stack:
        start = partial(listening, env=only, stdout=subprocess.DEVNULL)
        started = {name: stack.enter_context(start(*command)) for name, command in commands.items()}
        if "litserve" in started:
            # Its workers outlive a SIGTERM, and would go on taking the next part's core.
            for child in psutil.Process(started["litserve"].process.pid).children(recursive=True):
                stack.callback(child.kill)
        yield started


def pictures(data: Path) -> Iterator[Row]:
    with running(pinned_servers(), PAIR) as started:
        for case in picture_cases(data):
            alone = min(timeit.repeat(partial(decoded, case.files[0]), number=1, repeat=3)) * 1000
            note = f"the decoder alone takes {alone:.0f} ms" if len(case.files) == 1 else ""
            yield _latencies(case.name, asyncio.run(_in_turns(case, started)), note, compare=not case.peers_model)


def clips(data: Path) -> Iterator[Row]:
    with running(pinned_servers(), FULL_SIZE) as started:
        for case in clip_cases(data):
            replies = asyncio.run(_in_turns(case, started))
            after = {
                name: np.median([1000 * each.seconds - json.loads(each.body)["latency_ms"]["decode"] for each in own])
                for name, own in replies.items()
            }
            yield _latencies(case.name, replies, f"{_ratio(after)} after decoding")


def streams(data: Path) -> Iterator[Row]:
    """LitServe has no WebSocket. The mean is compared, since a median would hide the frames that search for a hand."""
    with running({name: command for name, command in pinned_servers().items() if name != "litserve"}) as started:
        for footage, path in FOOTAGE.items():
            small = (cv2.resize(each, (640, 360), interpolation=cv2.INTER_AREA) for each in filmed(data / path, 720))
            texts = [base64.b64encode(jpeg(each)).decode() for each in small]
            replies = defaultdict(list)
            for turn in range(4):
                for name, server in started.items():
                    streamed = list(_streamed(server, texts))
                    replies[name] += streamed if turn else []
            means = {name: 1000 * np.mean([each.seconds for each in own]) for name, own in replies.items()}
            note = f"means {means[OURS]:.1f} and {means['stock']:.1f} ms: {_ratio(means)}"
            yield _latencies(f"Streamed frame, {footage}", replies, note)


def landmarks(data: Path) -> Iterator[Row]:
    with running(pinned_servers()) as started:
        found = started[OURS].post("/v1/predict?landmarks=true", content=jpegs(data / "frames")[0]).json()
        body = {"hands": [{"landmarks": found["hands"][0]["landmarks"]}], "width": 480, "height": 640}
        yield _rates(Case("Landmarks in, 8 clients, one core", [json.dumps(body).encode()], 2), started, 8)


def throughput(data: Path) -> Iterator[Row]:
    with running(servers(CORES)) as started:
        yield _rates(Case(f"32 clients, {len(CORES)} cores", jpegs(data / "frames"), 3), started, 32)


def length(data: Path) -> Iterator[Row]:
    costs = []
    with running({OURS: pinned_servers()[OURS]}) as started:
        for repeats in (1, 10):
            case = Case("", [clip_of(data / FOOTAGE["one hand"], 720, 4, repeats)], 2, WORDS)
            replies = asyncio.run(_in_turns(case, started))[OURS]
            costs.append(np.array([milliseconds(replies, 50), memory_mb(started[OURS].process.pid, "VmHWM")]))
    time_times, memory_times = costs[1] / costs[0]
    yield _alone("A clip ten times as long", f"{time_times:.1f}× the time, {memory_times:.2f}× the peak memory")


def commands(data: Path) -> Iterator[Row]:
    for arguments in (["predict", ROOT / "examples/L.jpg"], ["--help"]):
        command = [Path(sys.executable).with_name("signserve"), *arguments]
        run = partial(subprocess.run, command, check=True, capture_output=True)
        yield _alone(f"`signserve {arguments[0]}`", f"{np.median(timeit.repeat(run, number=1, repeat=7)):.2f} s")


async def _in_turns(case: Case, started: dict) -> dict[str, list[Reply]]:
    clients = {name: Client(server.base_url.port) for name, server in started.items()}
    replies = defaultdict(list)
    messages = {name: case.messages(name) for name in started}
    for turn in range(1 + case.rounds):
        # File by file, since a shared host's speed drifts within seconds.
        for number, name in product(range(len(case.files)), started):
            reply = await clients[name].send(messages[name][number])
            assert reply.status == 200, (name, reply)
            # The first round only warms up.
            replies[name] += [reply] if turn else []
    return replies


def _streamed(server, texts: list[str]) -> Iterator[Reply]:
    with streaming(server) as socket:
        for number, text in enumerate(texts):
            message, sent = json.dumps({"image": text, "time_s": number / FPS}), time.perf_counter()
            socket.send(message)
            answer = next_message(socket)
            yield Reply(200, json.dumps(answer).encode(), time.perf_counter() - sent)


def _rates(case: Case, started: dict, clients: int) -> Row:
    replies, seconds = defaultdict(list), defaultdict(float)
    for turn in range(1 + case.rounds):
        for name, server in started.items():
            began, messages = time.perf_counter(), cycle(case.messages(name))
            answers = asyncio.run(Client(server.base_url.port).in_a_loop(messages, clients, for_seconds(4)))
            if turn:
                replies[name] += [each for each in answers if each.status == 200]
                seconds[name] += time.perf_counter() - began
    costs = {name: seconds[name] / len(replies[name]) for name in started}
    cells = [
        f"{1 / costs[name]:.0f}/s, p99 {milliseconds(replies[name], 99):.0f} ms, {_memory(server)} MB"
        for name, server in started.items()
    ]
    return [case.name, *cells, _ratio(costs), "", ""]


def _latencies(name: str, replies: dict[str, list[Reply]], note: str, compare: bool = True) -> Row:
    cells = [f"{milliseconds(own, 50):.1f} / {milliseconds(own, 99):.0f}" for own in replies.values()]
    labels = [list(map(_label, own)) for own in replies.values()]
    same = f"{np.mean([len({*each}) == 1 for each in zip(*labels, strict=True)]):.0%}" if compare else ""
    ratio = _ratio({server: milliseconds(own, 50) for server, own in replies.items()})
    return [name, *(*cells, "")[:3], ratio, same, note]


def _label(reply: Reply) -> str | None:
    answer, end = json.JSONDecoder().raw_decode(reply.body.decode("latin-1"))
    if "outputs" in answer:
        shares = np.frombuffer(reply.body[end:][-4 * 26 :], "<f4")
        return chr(ord("A") + shares.argmax()) if shares.any() else None
    return next((each["label"] for each in answer["predictions"]), None)


def _ratio(costs: dict[str, float]) -> str:
    return f"{min(cost for name, cost in costs.items() if name != OURS) / costs[OURS]:.2f}×"


def _memory(server) -> int:
    """Proportional, so that what its processes share is counted once."""
    process = psutil.Process(server.process.pid)
    return round(sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]) / 1e6)


def _alone(name: str, figure: str) -> Row:
    return [name, figure, "", "", "", "", ""]


def main() -> None:
    parts = {each.__name__: each for each in (pictures, clips, streams, landmarks, throughput, length, commands)}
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
    print(markdown_table(_COLUMNS, rows))


if __name__ == "__main__":
    main()
