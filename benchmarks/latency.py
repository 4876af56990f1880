"""signserve beside the stock stack: both on one core, taking turns on the same pictures. Linux only.

Usage: make bench ARGS=FOLDER
"""

import argparse
import json
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.peers import pinned_servers
from tests.processes import listening, memory_mb


def timed_post(connection: socket.socket, picture: bytes) -> tuple[float, str | None]:
    """On a bare socket, so that the time is the server's and not an HTTP client's."""
    request = b"POST /v1/predict HTTP/1.1\r\nHost: bench\r\nContent-Length: %d\r\n\r\n%s" % (len(picture), picture)
    started = time.perf_counter()
    connection.sendall(request)
    with connection.makefile("rb") as response:
        lines = list(iter(lambda: response.readline().strip(), b""))
        body = response.read(int(dict(line.split(b": ", 1) for line in lines[1:])[b"content-length"]))
    milliseconds = (time.perf_counter() - started) * 1000
    return milliseconds, next((each["label"] for each in json.loads(body)["predictions"]), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEG pictures")
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    pictures = [path.read_bytes() for path in sorted(arguments.folder.rglob("*.jpg"))]
    if not pictures:
        parser.error(f"{arguments.folder} holds no .jpg file")

    servers = pinned_servers()
    with ExitStack() as stack:
        clients, start_s = {}, {}
        for name, server in servers.items():
            # The first start fills the caches; the second is timed.
            with listening(*server):
                pass
            started = time.perf_counter()
            clients[name] = stack.enter_context(listening(*server))
            start_s[name] = time.perf_counter() - started

        runs = {name: [] for name in servers}
        for _ in range(1 + arguments.rounds):
            for name, client in clients.items():
                with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
                    runs[name] += [timed_post(connection, picture) for picture in pictures]

        print(f"{'':<10} {'p50 ms':>8} {'p99 ms':>8} {'start s':>8} {'peak MB':>8}")
        medians = {}
        for name, client in clients.items():
            # The first round only warms up.
            medians[name], p99 = np.percentile([ms for ms, _ in runs[name][len(pictures) :]], [50, 99])
            peak = memory_mb(client.process.pid, "VmHWM")
            print(f"{name:<10} {medians[name]:>8.1f} {p99:>8.1f} {start_s[name]:>8.2f} {peak:>8.0f}")
        agreeing = np.mean([ours[1] == theirs[1] for ours, theirs in zip(*runs.values(), strict=True)])
        engines = clients["signserve"].get("/v1/models/asl-alphabet").json()["engines"]
        print(f"{medians['stock'] / medians['signserve']:.2f}× as fast, same letter on {agreeing:.0%}, {engines}")


if __name__ == "__main__":
    main()
