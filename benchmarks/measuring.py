"""Starts the servers, times them in turns, and makes the rows of the speed table."""

import asyncio
import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, product

import numpy as np
import psutil

from benchmarks.cases import LETTERS, WORDS, Case
from benchmarks.inputs import FPS
from benchmarks.load import Client, Reply, for_seconds, milliseconds
from tests.support.processes import listening
from tests.support.streaming import next_message, streaming

OURS = "signserve"
COLUMNS = ["Case", "signserve", "Stock", "LitServe", "Ratio", "Same answer", "Note"]

type Row = list[str]


@contextmanager
def running(commands: dict, *more_models: str, **env: str) -> Iterator[dict]:
    only = {"SIGNSERVE_MODELS": ",".join([LETTERS, WORDS, *more_models])}
    with ExitStack() as stack:
        start = partial(listening, env=only | env, stdout=subprocess.DEVNULL)
        started = {name: stack.enter_context(start(*command)) for name, command in commands.items()}
        if "litserve" in started:
            # Its workers outlive a SIGTERM, and would go on taking the next part's core.
            for child in psutil.Process(started["litserve"].process.pid).children(recursive=True):
                stack.callback(child.kill)
        yield started


async def in_turns(case: Case, started: dict) -> dict[str, list[Reply]]:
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


def streamed(server, texts: list[str]) -> Iterator[Reply]:
    with streaming(server) as socket:
        for number, text in enumerate(texts):
            message, sent = json.dumps({"image": text, "time_s": number / FPS}), time.perf_counter()
            socket.send(message)
            answer = next_message(socket)
            yield Reply(200, json.dumps(answer).encode(), time.perf_counter() - sent)


def rates_of(case: Case, started: dict, clients: int) -> dict[str, tuple[float, str]]:
    """For each server, the seconds that an answer costs, and the same for the table."""
    replies, seconds = defaultdict(list), defaultdict(float)
    for turn in range(1 + case.rounds):
        for name, server in started.items():
            began, messages = time.perf_counter(), cycle(case.messages(name))
            answers = asyncio.run(Client(server.base_url.port).in_a_loop(messages, clients, for_seconds(4)))
            if turn:
                replies[name] += [each for each in answers if each.status == 200]
                seconds[name] += time.perf_counter() - began
    costs = {name: seconds[name] / len(replies[name]) for name in started}
    return {
        name: (cost, f"{1 / cost:.0f}/s, p99 {milliseconds(replies[name], 99):.0f} ms, {_memory(started[name])} MB")
        for name, cost in costs.items()
    }


def rate_row(case: Case, started: dict, clients: int) -> Row:
    costs, cells = zip(*rates_of(case, started, clients).values(), strict=True)
    return [case.name, *cells, ratio(dict(zip(started, costs, strict=True))), "", ""]


def latency_row(name: str, replies: dict[str, list[Reply]], note: str, compare: bool = True) -> Row:
    cells = [f"{milliseconds(own, 50):.1f} / {milliseconds(own, 99):.0f}" for own in replies.values()]
    labels = [list(map(label_of, own)) for own in replies.values()]
    same = f"{np.mean([len({*each}) == 1 for each in zip(*labels, strict=True)]):.0%}" if compare else ""
    gain = ratio({server: milliseconds(own, 50) for server, own in replies.items()})
    return [name, *(*cells, "")[:3], gain, same, note]


def label_of(reply: Reply) -> str | None:
    answer, end = json.JSONDecoder().raw_decode(reply.body.decode("latin-1"))
    if "outputs" in answer:
        shares = np.frombuffer(reply.body[end:][-4 * 26 :], "<f4")
        return chr(ord("A") + shares.argmax()) if shares.any() else None
    return next((each["label"] for each in answer["predictions"]), None)


def ratio(costs: dict[str, float]) -> str:
    return f"{min(cost for name, cost in costs.items() if name != OURS) / costs[OURS]:.2f}×"


def of_the_means(replies: dict[str, list[Reply]]) -> str:
    """A median hides the pictures that take a further search for a hand."""
    return f"{ratio({name: np.mean([each.seconds for each in own]) for name, own in replies.items()})} by the means"


def _memory(server) -> int:
    """Proportional, so that what its processes share is counted once."""
    process = psutil.Process(server.process.pid)
    return round(sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]) / 1e6)


def lone_row(name: str, figure: str) -> Row:
    return [name, figure, "", "", "", "", ""]
