"""Serves on Ray with two replicas inside an empty network namespace, kills one under load, and prints what happened."""

import json
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.isolated_run import raise_loopback
from tests.support.processes import ROOT, eventually
from tests.support.streaming import next_message, streaming

CLIENTS = 4
PHOTO = (ROOT / "examples/L.jpg").read_bytes()


def start_time(client):
    return re.search(r"^process_start_time_seconds (.*)", client.get("/metrics").text, re.MULTILINE)[1]


def replicas(head):
    found = []
    for each in head.children(recursive=True):
        with suppress(psutil.Error):
            found += [each] if "ServeReplica" in " ".join(each.cmdline()) else []
    return found


def label(client):
    with suppress(httpx.TransportError):
        response = client.post("/v1/predict", content=PHOTO)
        return response.json()["label"] if response.status_code == 200 else str(response.status_code)
    return "lost"


if __name__ == "__main__":
    raise_loopback()
    command = [Path(sys.executable).with_name("serve"), "run", "signserve.api.ray_serve:build", "models=asl-alphabet"]
    head = psutil.Popen(command, stdout=sys.stderr)
    client = httpx.Client(base_url="http://127.0.0.1:8000", timeout=60, trust_env=False)
    try:
        eventually(lambda: label(client) == "L" and len(replicas(head)) == 2, 240)
        with streaming(client) as socket:
            socket.send(PHOTO)
            streamed = next_message(socket)["label"]
        # A replica's process exists long before it takes traffic. Each one's metrics tell when it started.
        starts = set()
        eventually(lambda: starts.add(start_time(client)) or len(starts) == 2, 240)
        with ThreadPoolExecutor(CLIENTS) as pool:
            calls = [pool.submit(label, client) for _ in range(300)]
            calls[50].result()
            (victim := replicas(head)[0]).kill()
        eventually(lambda: len([each for each in replicas(head) if each.pid != victim.pid]) == 2, 120)
        answers = Counter(call.result() for call in calls)
        print(json.dumps({"streamed": streamed, "answers": answers, "page": client.get("/").status_code}))
    finally:
        started = head.children(recursive=True)
        head.terminate()
        with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            head.wait(30)
        for each in [head, *started]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
