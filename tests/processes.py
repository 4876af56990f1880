"""Runs signserve as users do: in a process of its own."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[1]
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
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, wait_for, env=None, **options):
    """A client for the server that `command --port N` starts. `client.process` is that server."""
    port = free_port()
    with (
        tempfile.TemporaryFile("w+") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        client.process = subprocess.Popen(
            [*map(str, command), "--port", str(port)], stderr=log, env={**os.environ, **(env or {})}, **options
        )
        try:
            deadline = time.monotonic() + 300
            while not _answers(client, wait_for):
                if client.process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise AssertionError(f"The server did not start:\n{log.read()}")
                time.sleep(0.02)
            yield client
        finally:
            client.process.terminate()
            client.process.wait(30)


def serving(*arguments, python=sys.executable, wait_for="/readyz", **options):
    return listening([python, "-m", "signserve", "serve", *arguments], wait_for, **options)


def memory_mb(process, field="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def _answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).status_code == 200
    return False
