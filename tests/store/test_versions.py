import hashlib
import json
import pickle

import pytest

from signserve import Recognizer, SignserveError
from tests.support.answers import assert_problem
from tests.support.processes import serving, signserve


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def corrupt(folder):
    path = folder / "weights.safetensors"
    path.write_bytes(path.read_bytes()[:-4] + b"oops")


def test_versions_are_served_side_by_side(server, store, photo):
    for version in (2, 9, 10):
        store("mine", version)
    corrupt(store("mine", 11))
    store("mine", ".draft")
    store("pinned", 1), store("pinned", 2)
    (store.path / "pinned/routing.json").write_text('{"default": 1}')
    corrupt(store("broken", 1))

    with serving("--model-store", store.path, "--default-image-model", "mine") as client:

        def answering(route):
            return tuple(client.post(f"/v1/{route}", content=photo("L")).json()["model"].values())

        assert answering("predict") == answering("models/mine/predict") == ("mine", 10)
        assert answering("models/mine:2/predict") == ("mine", 2)
        assert answering("models/pinned/predict") == ("pinned", 1)
        assert answering("models/asl-alphabet/predict") == ("asl-alphabet", 1)
        for reference in ("mine:11", "broken"):
            response = client.post(f"/v1/models/{reference}/predict", content=photo("L"))
            assert_problem(response, 503, "model_unavailable", "SHA-256")

        versions = client.get("/v1/models/mine").json()["versions"]
        states = {version["version"]: version["state"] for version in versions}
        assert states == {2: "ready", 9: "available", 10: "ready", 11: "failed"}
        assert "SHA-256" in versions[-1]["error"]
        assert str(store.path) not in client.get("/v1/models").text
        assert "signserve_model_load_failures_total 2.0" in client.get("/metrics").text


def test_stored_versions_join_the_bundled_ones_and_models_names_the_exact_set(server, store):
    store("asl-alphabet", 5), store("other", 1)
    with serving(
        cwd=store.path.rename(store.path.with_name("model_store")).parent, env={"SIGNSERVE_MODELS": "asl-alphabet"}
    ) as client:
        (only,) = client.get("/v1/models").json()["models"]
    assert [(version["version"], version["source"]) for version in only["versions"]] == [(1, "bundled"), (5, "store")]
    assert only["default_version"] == 5


def with_pickled_weights(folder):
    weights = pickle.dumps({"head.weight": [0.0]})
    (folder / "weights.safetensors").write_bytes(weights)
    edit_manifest(folder, sha256=hashlib.sha256(weights).hexdigest())


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (corrupt, "SHA-256"),
        (with_pickled_weights, "SafetensorError"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "Cannot read weights.safetensors"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda folder: edit_manifest(folder, format=2), "later release"),
        (lambda folder: edit_manifest(folder, labels=["A", "A"]), "labels must differ"),
        (lambda folder: folder.with_name("routing.json").write_text('{"default": 3}'), "names version 3"),
    ],
)
def test_a_bad_version_is_never_loaded(store, spoil, words):
    spoil(store("mine", 1))
    with pytest.raises(SignserveError, match=words):
        Recognizer("mine", model_store=store.path)


def test_the_models_commands(store):
    store("mine", 1), corrupt(store("mine", 2))
    options = ("--model-store", store.path)
    listed = signserve("models", "list", *options).stdout
    assert "asl-alphabet:1  bundled, 26 signs" in listed
    assert "mine:2  store" in listed
    assert json.loads(signserve("models", "show", "mine", *options).stdout)["format"] == 1
    assert signserve("models", "verify", "mine:1", *options).stdout == "mine:1  ok\n"
    verified = signserve("models", "verify", *options, check=False)
    assert verified.returncode == 1
    assert "mine:2  weights.safetensors does not have the SHA-256" in verified.stdout
