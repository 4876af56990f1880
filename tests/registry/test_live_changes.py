import shutil
from collections import Counter

import pytest

from tests.support.answers import assert_problem
from tests.support.processes import eventually, logged, metric, serving, signserve
from tests.support.streaming import next_message, streaming
from tests.support.versions import write_version


@pytest.fixture(scope="module")
def live(tmp_path_factory, server):
    store = tmp_path_factory.mktemp("live")
    write_version(store / "first/1")
    with serving("--model-store", store, "--max-spare-versions", 2) as client:
        client.store = store
        yield client


@pytest.fixture
def model(live, predict, photo, request):
    """A model of the test's own, at version 1."""
    body = {"hands": predict(photo("V"), landmarks=True)["hands"], "width": 640, "height": 480}

    class Model:
        name = request.node.name[:60]
        folder = live.store / name

        def post(self, suffix=""):
            return live.post(f"/v1/models/{self.name}{suffix}/predict", json=body)

        def answering(self, suffix=""):
            result = self.post(suffix).json()
            assert result["label"] == f"2@{result['model']['version']}"
            return result["model"]["version"]

        def info(self):
            return live.get(f"/v1/models/{self.name}").json()

        def states(self):
            return {each["version"]: each["state"] for each in self.info()["versions"]}

        def promote(self, version, *options, check=True):
            reference = f"{self.name}:{version}"
            return signserve("models", "promote", reference, *options, "--model-store", live.store, check=check)

    write_version(Model.folder / "1")
    eventually(lambda: Model().post().status_code == 200)
    return Model()


def test_a_new_version_takes_over_and_the_old_is_freed_once_unused(live, model, photo):
    with streaming(live, model.name) as socket:
        write_version(model.folder / "2")
        eventually(lambda: model.answering() == 2)
        socket.send(photo("V"))
        assert next_message(socket)["label"] == "2@1"
    eventually(lambda: model.states() == {1: "available", 2: "ready"})
    eventually(lambda: metric(live, "model_info", model=model.name) == 1)
    assert metric(live, "model_info", model=model.name, version="2") == 1


def test_half_a_copy_is_never_served_until_it_is_whole(live, model):
    failures = metric(live, "model_load_failures_total")
    weights = write_version(live.store / ".draft/2") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:1000])
    weights.parent.rename(model.folder / "2")

    eventually(lambda: model.states().get(2) == "failed")
    assert model.answering() == 1
    assert_problem(model.post(":2"), 503, "model_unavailable", "SHA-256")
    assert "SHA-256" in model.info()["error"]
    assert metric(live, "model_load_failures_total") == failures + 1
    eventually(lambda: any(f"{model.name}:2 cannot be served" in line["message"] for line in logged(live)))

    write_version(model.folder / "2")
    eventually(lambda: model.answering() == 2)
    assert model.info()["error"] is None


def test_a_canary_and_a_rollback(model):
    model.promote(1)
    write_version(model.folder / "2")
    eventually(lambda: 2 in model.states())
    assert model.answering() == 1

    model.promote(2, "--share", 0.25)
    eventually(lambda: model.info()["canary"] == {"version": 2, "share": 0.25})
    # Six standard deviations either way.
    assert 48 <= Counter(model.answering() for _ in range(400))[2] <= 152

    model.promote(2)
    eventually(lambda: (model.info()["default_version"], model.info()["canary"]) == (2, None))
    assert "the default already" in model.promote(2, "--share", 0.5, check=False).stderr
    model.promote(1)
    eventually(lambda: model.answering() == 1)


def test_nothing_in_the_store_stops_a_model_that_answers(model):
    write_version(model.folder / "3")
    (write_version(model.folder / "2") / "weights.safetensors").write_bytes(b"damaged")
    eventually(lambda: model.answering() == 3)
    assert "SHA-256" in model.promote(2, check=False).stderr

    for routing, words in [("{", "damaged"), ('{"default": 2}', "SHA-256"), ('{"default": 9}', "version 9")]:
        (model.folder / "routing.json").write_text(routing)
        eventually(lambda words=words: words in (model.info()["error"] or ""))
        assert model.answering() == 3


def test_older_versions_load_on_request_within_a_bound(model):
    for version in (2, 3, 4):
        write_version(model.folder / str(version))
    eventually(lambda: model.answering() == 4)
    assert [model.answering(f":{version}") for version in (1, 2, 1, 3)] == [1, 2, 1, 3]
    eventually(lambda: model.states() == {1: "ready", 2: "available", 3: "ready", 4: "ready"})


def test_a_model_that_is_deleted_goes(model):
    shutil.rmtree(model.folder)
    eventually(lambda: model.post().status_code == 404)


def test_a_read_only_mount_that_swaps_a_symlink(live, model):
    """Kubernetes writes each state of a volume into a new folder, and points `..data` at it."""
    for state, version in (("..a", "1"), ("..b", "5")):
        write_version(live.store / state / model.name / version).chmod(0o555)
    (live.store / "..data").symlink_to("..a")
    model.folder.rename(live.store / ".replaced")
    model.folder.symlink_to(f"..data/{model.name}")
    assert model.answering() == 1

    (live.store / "..next").symlink_to("..b")
    (live.store / "..next").replace(live.store / "..data")
    eventually(lambda: model.answering() == 5)
    assert model.states() == {5: "ready"}
