import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from PIL import Image

from tests.support.answers import assert_problem
from tests.support.drawing import encoded
from tests.support.processes import free_port, metric, serving, signserve
from tests.support.sockets import begin_post, finish


def test_models_are_listed(server, recognizer):
    info = server.get("/v1/models/asl-alphabet").json()
    assert info in server.get("/v1/models").json()["models"]
    assert (info["kind"], info["accepts"], info["default_version"]) == ("image", ["image", "landmarks", "clip"], 1)
    assert info["labels"] == list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert info["device"] == recognizer.pipeline.runtime.device
    assert info["accuracy"]["unseen_signers"]
    sha256 = recognizer.model.manifest.sha256
    assert info["versions"] == [{"version": 1, "state": "ready", "error": None, "sha256": sha256, "source": "bundled"}]
    assert metric(server, "model_info", model="asl-alphabet", version="1", device=info["device"]) == 1


@pytest.mark.parametrize("model", ["nothing", "asl-alphabet:9", "asl-alphabet:", "%2e%2e"])
def test_an_unknown_model_is_404_and_never_a_metric_label(server, photo, model):
    for response in (server.get(f"/v1/models/{model}"), server.post(f"/v1/models/{model}/predict", content=photo("L"))):
        assert_problem(response, 404, "model_not_found", "asl-alphabet")
    assert metric(server, "requests_total", outcome="model_not_found", model="") >= 1
    assert metric(server, "requests_total", model="nothing") == 0


def test_unknown_routes_and_methods_are_problems_too(server):
    assert_problem(server.get("/v1/nothing"), 404, "not_found")
    assert_problem(server.get("/v1/predict"), 405, "method_not_allowed")


def test_the_schema_describes_the_bodies(server):
    operation = server.get("/openapi.json").json()["paths"]["/v1/models/{model}/predict"]["post"]
    assert len(operation["requestBody"]["content"]) == 3
    assert {"model", "top_k", "rotate"} <= {parameter["name"] for parameter in operation["parameters"]}


def test_metrics_count_each_prediction(server, photo):
    def counts():
        labels = {"model": "asl-alphabet", "version": "1", "transport": "http"}
        return [
            *(metric(server, "requests_total", outcome=each, **labels) for each in ("ok", "uncertain", "empty_body")),
            metric(server, "request_duration_seconds_count"),
            metric(server, "stage_duration_seconds_count", stage="detect"),
            metric(server, "queue_depth") + metric(server, "held_bytes"),
            metric(server, "labels_total", model="asl-alphabet", label="L"),
            metric(server, "confidence_count", model="asl-alphabet"),
        ]

    before, batches = counts(), metric(server, "batch_size_count")
    for body in (photo("L"), photo("L"), photo("open"), b""):
        server.post("/v1/predict", content=body)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 1, 3, 3, 0, 2, 3]
    assert metric(server, "batch_size_count") > batches


def test_a_root_path_may_be_stripped_or_kept(server, photo):
    with serving("--root-path", "/signs", "--models", "asl-alphabet") as client:
        for prefix in ("", "/signs"):
            assert client.post(f"{prefix}/v1/predict", content=photo("L")).json()["label"] == "L"
            assert client.get(f"{prefix}/openapi.json").json()["servers"] == [{"url": "/signs"}]


def test_limits_are_named(server):
    environment = {"SIGNSERVE_MAX_PIXELS": "10000"}
    with serving("--max-body-bytes", 5000, "--max-batch-items", 2, env=environment) as client:
        for body in (bytes(5001), iter([bytes(3000), bytes(3000)])):
            assert_problem(client.post("/v1/predict", content=body), 413, "too_large", "--max-body-bytes")
        picture = encoded(Image.new("RGB", (101, 100)))
        assert_problem(client.post("/v1/predict", content=picture), 413, "too_large", "101×100", "--max-pixels")
        batch = client.post("/v1/models/asl-alphabet/predict-batch", json={"items": [{}] * 3})
        assert_problem(batch, 413, "too_large", "--max-batch-items")


def test_a_cold_server_is_alive_before_it_is_ready_and_holds_early_requests(server, cache_dir, tmp_path, photo):
    shutil.copytree(cache_dir / "hands", tmp_path / "hands")
    (tmp_path / "openvino").mkdir()
    # The server cannot convert its networks, and so cannot become ready, until this is released.
    (conversions := FileLock(tmp_path / "openvino/.lock")).acquire()
    with serving(
        "--cache-dir", tmp_path, "--device", "cpu", "--models", "asl-digits,asl-alphabet", wait_for="/healthz"
    ) as client:
        warming = client.get("/readyz")
        assert_problem(warming, 503, "not_ready")
        assert warming.headers["retry-after"] == "2"
        early = begin_post(client, photo("L"))
        conversions.release()
        assert finish(early).document["label"] == "L"
        assert client.get("/readyz").status_code == 200
        if sys.platform == "linux":
            assert "libtorch" not in Path(f"/proc/{client.process.pid}/maps").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--device", "cuda"], "finds 0 CUDA GPUs"),
        (["--device", "tpu"], "device"),
        (["--model-store", "nowhere"], "missing or empty"),
        (["--models", "asl-alphabet,other"], "no model 'other'"),
        (["--default-image-model", "other"], "no model 'other'"),
        (["--workers", "2", "--model-store", "nowhere"], "missing or empty"),
        (["--api-keys-file", "nowhere"], "Cannot read the key file"),
        (["--api-keys-file", os.devnull], "is empty"),
        (["--cors-origins", "app.example.com"], "a scheme and a host"),
    ],
)
def test_a_wrong_setting_stops_the_start(arguments, words):
    done = signserve("serve", "--port", free_port(), *arguments, env={"CUDA_VISIBLE_DEVICES": ""}, check=False)
    assert done.returncode == 1
    assert words in done.stderr
