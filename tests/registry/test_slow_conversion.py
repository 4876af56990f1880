import hashlib
import json

import numpy as np
import safetensors.numpy
from filelock import FileLock

from tests.support.processes import eventually, serving
from tests.support.versions import write_version


def write_unconverted_version(folder):
    weights, manifest = write_version(folder) / "weights.safetensors", folder / "manifest.json"
    tensors = safetensors.numpy.load_file(weights)
    tensors["landmarks.head.bias"] += np.random.default_rng().normal(0, 0.01)
    safetensors.numpy.save_file(tensors, weights)
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"sha256": digest}))
    return folder


def test_keys_and_rollbacks_do_not_wait_for_a_conversion(server, cache_dir, tmp_path):
    model, keys = tmp_path / "store/mine", tmp_path / "keys.txt"
    for version in ("1", "2"):
        write_version(model / version)
    keys.write_text("old")
    arguments = ("--model-store", model.parent, "--models", "mine", "--api-keys-file", keys, "--device", "cpu")
    conversions = FileLock(cache_dir / "openvino/.lock")
    try:
        with serving(*arguments) as client:
            conversions.acquire()
            started = client.log.read_text().count("Converting")
            write_unconverted_version(tmp_path / "3").rename(model / "3")
            eventually(lambda: client.log.read_text().count("Converting") > started)

            keys.write_text("new")
            (model / "routing.json").write_text('{"default": 1}')
            eventually(lambda: client.get("/v1/models/mine", headers={"X-API-Key": "new"}).json().get("labels"), 30)
            client.headers["X-API-Key"] = "new"
            eventually(lambda: client.get("/v1/models/mine").json()["default_version"] == 1, 30)
    finally:
        # Only now, so that no time is spent on converting.
        conversions.release()
