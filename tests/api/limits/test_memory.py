"""What a server has refused, it lets go of."""

import gzip
import sys

import numpy as np
import pytest

from tests.media.test_images import png
from tests.support.answers import assert_problem
from tests.support.filming import held, video
from tests.support.processes import eventually, listening, memory_mb
from tests.support.streaming import next_message, streaming

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def fresh(server, photo):
    """It never collects garbage, so that a buffer in a reference cycle stays."""
    start = "import gc; from signserve.cli import main; gc.disable(); main()"
    with listening([sys.executable, "-c", start, "serve", "--models", "asl-alphabet"], "/readyz") as client:
        for body in (photo("L"), video(held(("L", 0.3)))):
            client.post("/v1/predict", content=body)
        client.idle_mb = memory_mb(client.process.pid)
        yield client


def test_nested_brackets_are_refused_unparsed(fresh):
    body = gzip.compress(b"[" + b",".join([b"[" * 150 + b"]" * 150] * 20_000) + b"]")
    response = fresh.post("/v1/predict", content=body, headers={"Content-Encoding": "gzip"})
    assert_problem(response, 413, "too_large", "200,000 values")
    assert memory_mb(fresh.process.pid, "VmHWM") < fresh.idle_mb + 100


def test_refused_files_are_freed(fresh):
    picture = png(5000, 5000, 8, [np.zeros(15_000, np.uint8)] * 5000)
    clip = video(held(("L", 0.3)))[:1000].ljust(30_000_000, b"\0")
    raw = {"Inference-Header-Content-Length": "0"}
    for body in [picture[: len(picture) * 95 // 100], clip, b'{"image": "' + b"A" * 30_000_000 + b'"'] * 3:
        assert fresh.post("/v1/predict", content=body).status_code == 400
        assert fresh.post("/v2/models/asl-alphabet/infer", content=body, headers=raw).status_code == 400
        batch = fresh.post("/v1/models/asl-alphabet/predict-batch", files=[("file", body)])
        assert batch.json()["results"][0]["status"] == "error"
        with streaming(fresh) as socket:
            socket.send(body[:15_000_000])
            assert next_message(socket)["type"] == "error"
    eventually(lambda: memory_mb(fresh.process.pid) < fresh.idle_mb + 60, seconds=30)
