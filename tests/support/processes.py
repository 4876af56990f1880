"""Runs signserve as users do: in a process of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
MEDIAPIPE_PYTHON = ROOT / ".venv-mediapipe/bin/python"


def signserve(*arguments, env=None, check=True, **options):
    done = subprocess.run(
        [sys.executable, "-m", "signserve", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=600,
        **options,
    )
    assert not check or done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert "leaked" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, wait_for, env=None, **options):
    """A client for the server that `command --port N` starts. It also has its `process` and `log`."""
    port = free_port()
    with (
        tempfile.NamedTemporaryFile("a") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        client.log = Path(log.name)
        client.process = subprocess.Popen(
            [*map(str, command), "--port", str(port)], stderr=log, env={**os.environ, **(env or {})}, **options
        )
        try:
            deadline = time.monotonic() + 300
            while not _answers(client, wait_for):
                if client.process.poll() is not None or time.monotonic() > deadline:
                    raise AssertionError(f"The server did not start:\n{client.log.read_text()}")
                time.sleep(0.02)
            yield client
        finally:
            client.process.terminate()
            client.process.wait(30)


def serving(*arguments, python=sys.executable, wait_for="/readyz", **options):
    return listening([python, "-m", "signserve", "serve", *arguments], wait_for, **options)


def eventually(check, seconds=60):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.05)
    return value


def logged(client):
    return [json.loads(line) for line in client.log.read_text().splitlines()]


def warm_workers(client):
    return [line["pid"] for line in logged(client) if line["message"] == "Ready"]


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"signserve_{name}" and labels.items() <= sample.labels.items()
    )


def memory_mb(pid, field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def _answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).status_code == 200
    return False


def program(name):
    """The path of a program that pip cannot install."""
    path = shutil.which(name)
    assert path or "CI" not in os.environ, f".ci/run must install {name}"
    return path or pytest.skip(f"{name} is not installed")
