"""What the server's own mechanisms gain over plain FastAPI and uvicorn. Linux only.

    python -m benchmarks.ablation PICTURES [landmarks|overload|workers]...

PICTURES is a folder of JPEGs of hands. Each row runs signserve beside a copy that lacks one mechanism, in turns.
"""

import argparse
import asyncio
import gc
import json
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.cases import LETTERS, jpegs, raw
from benchmarks.load import Client, Reply, for_seconds
from benchmarks.measuring import OURS, Row, running
from benchmarks.servers.commands import CORES, pinned_servers, servers
from signserve.evaluation.scores import markdown_table
from tests.support.processes import eventually, warm_workers

type Load = Callable[[Client], Awaitable[list[Reply]]]


def landmarks(pictures: list[bytes]) -> Iterator[Row]:
    for name, part in {"Skipping FastAPI's routing": "fast_path", "Landmarks on the event loop": "inline"}.items():
        with running(_beside_one_without(part, pinned_servers()[OURS])) as started:
            hands = started[OURS].post("/v1/predict?landmarks=true", content=pictures[0]).json()["hands"]
            body = {"hands": [{"landmarks": hands[0]["landmarks"]}], "width": 480, "height": 640}
            messages = cycle([raw(LETTERS, json.dumps(body).encode())])
            yield _row(name, "Landmarks from 8 clients, one core", started, _clients(messages, 8, 0.25), rounds=40)


def overload(pictures: list[bytes]) -> Iterator[Row]:
    messages = cycle(raw(LETTERS, each) for each in pictures)
    with running(_beside_one_without("throttle", servers(CORES[:2])[OURS])) as started:
        load = "Photos from 128 clients that retry at once, two cores"
        yield _row("Refusing in batches", load, started, _clients(messages, 128, 3), rounds=12)


def workers(pictures: list[bytes]) -> Iterator[Row]:
    messages, (command, probe) = cycle(raw(LETTERS, each) for each in pictures), servers(CORES)[OURS]
    with running(_beside_one_without("supervisor", ([*command, "--workers", len(CORES)], probe))) as started:
        for server in started.values():
            eventually(lambda server=server: len(warm_workers(server)) == len(CORES))
        for clients in (2 * len(CORES), 16 * len(CORES)):
            load = f"Photos from {clients} clients, {len(CORES)} workers"
            yield _row("Balancer and supervisor", load, started, _clients(messages, clients, 1.5), rounds=12)


def _beside_one_without(part: str, ours: tuple[list, str]) -> dict:
    command, probe = ours
    python = command.index(sys.executable)
    ablated = [*command[: python + 2], "benchmarks.servers.ablated", part, *command[python + 3 :]]
    return {OURS: ours, "without": (ablated, probe)}


def _clients(messages: Iterator[bytes], count: int, seconds: float) -> Load:
    return lambda client: client.in_a_loop(messages, count, for_seconds(seconds))


def _rate(server, load: Load) -> float:
    """Return the answers a second, from new connections."""
    began = time.perf_counter()
    replies = asyncio.run(load(Client(server.base_url.port)))
    return sum(reply.status == 200 for reply in replies) / (time.perf_counter() - began)


def _row(name: str, described: str, started: dict, load: Load, rounds: int) -> Row:
    # The first round only warms up.
    _, *rates = ([_rate(server, load) for server in started.values()] for _ in range(1 + rounds))
    ours, without = np.mean(rates, axis=0)
    return [name, described, f"{ours:.0f}", f"{without:.0f}", f"{ours / without - 1:.0%}"]


def main() -> None:
    parts = {each.__name__: each for each in (landmarks, overload, workers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    arguments = parser.parse_args()
    # With so many replies held, a collection here would be timed as the server's pause.
    gc.disable()
    rows = []
    for name in arguments.parts:
        os.sched_setaffinity(0, CORES)
        rows += parts[name](jpegs(arguments.pictures))
    print(markdown_table(["Mechanism", "Load", "Answers a second", "Without it", "Gain"], rows))


if __name__ == "__main__":
    main()
