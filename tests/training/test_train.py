import json
import shutil

import numpy as np
import pytest

from signserve import Recognizer
from tests.support.answers import assert_problem
from tests.support.drawing import draw_hand
from tests.support.processes import serving, signserve
from tests.training.people import POSES

BRANCHES = """
retakes = 2

[[branches]]
name = "joints"
feature = { name = "hand-landmarks-v1" }
network = { name = "landmark-mlp-v1", options = { width = 64 } }

[[branches]]
name = "pixels"
feature = { name = "hand-crop-v1", size = 32 }
network = { name = "backbone-v1", options = { backbone = "test_efficientnet" } }
weight = 0.2
"""
FITTING = "steps = 120\nepochs = 100\nbatch = 32\nlearning_rate = 5e-3\npretrained = false\n"
WEIGHTED = f"{BRANCHES}[fitting.joints]\n{FITTING}[fitting.pixels]\n{FITTING}"
CONCATENATED = f'fusion = "concatenated"\n{BRANCHES}[fitting."joints+pixels"]\n{FITTING}'


@pytest.fixture
def train(tmp_path):
    def run(data, recipe, *arguments, name="mine", check=True):
        (tmp_path / "recipe.toml").write_text(recipe)
        return signserve(
            "train", data, "--name", name, "--recipe", "recipe.toml", *arguments, cwd=tmp_path, check=check
        )

    return run


def manifest(tmp_path, version="mine/1"):
    return json.loads((tmp_path / "model_store" / version / "manifest.json").read_text())


def test_weighted_fusion_from_folders_to_scores(signs, train, tmp_path, photo):
    done = train(signs, WEIGHTED, "--hold-out", "c*")
    assert done.stderr.count("broken.jpg") == 1
    assert f"No hand was found in {signs}/cy/B/empty-wall.png" in done.stderr
    assert ".DS_Store" not in done.stderr

    stored = manifest(tmp_path)
    assert (stored["format"], stored["labels"]) == (1, ["B", "لا", "none"])
    assert [each["voters"] for each in stored["calibrations"]] == [["joints", "pixels"], ["joints"]]
    # Eight signs read, and the empty wall counted wrong.
    assert stored["accuracy"]["groups"] == {"cy": {"top1": 0.8889, "samples": 9}}
    assert stored["accuracy"]["unseen_signers"]
    curve = stored["curves"]["joints"]
    assert (curve["steps"], curve["loss"][-1] < curve["loss"][0], curve["right"][-1] > 0.9) == (120, True, True)
    assert "88.9%" in (tmp_path / "model_store/mine/1/README.md").read_text()

    score = json.loads(signserve("evaluate", "mine", signs / "cy", "--json", cwd=tmp_path).stdout)
    assert (score["top1"], score["missed_hands"]) == pytest.approx((8 / 9, 1 / 9))
    assert (score["none_samples"], score["none_ok"]) == (4, 0)

    recognizer = Recognizer("mine", model_store=tmp_path / "model_store")
    assert [recognizer.predict(photo(pose)).label for pose in POSES.values()] == ["B", "لا", None]


def test_concatenated_fusion_is_served_and_needs_a_picture(signs, train, tmp_path, photo):
    train(signs, CONCATENATED)
    with serving("--models", "mine", cwd=tmp_path) as client:
        result = client.post("/v1/predict?landmarks=true", content=photo("L")).json()
        assert result["predictions"][0]["label"] == "لا"
        assert client.get("/v1/models/mine").json()["accepts"] == ["image", "clip"]
        response = client.post("/v1/predict", json={"hands": result["hands"], "width": 640, "height": 480})
        assert_problem(response, 422, "invalid_request", "Send the picture")


def test_a_single_model_repeats_exactly_whatever_is_held_out(signs, train, tmp_path, cache_dir):
    single = BRANCHES.rpartition("[[branches]]")[0] + f"[fitting.joints]\n{FITTING}"
    first = train(signs / "ann", single, "--replace", name="asl-alphabet")
    assert "NOT a score on unseen signers" in first.stdout

    # The same pictures again, now beside a held-out person, who must leave no trace.
    for person in ("ann", "bo"):
        shutil.copytree(signs / person, tmp_path / "two" / person)
    detections = {path: path.stat().st_mtime_ns for path in (cache_dir / "detections").rglob("*.npy")}
    train(tmp_path / "two", single, "--hold-out", "bo", name="asl-alphabet")
    assert detections == {path: path.stat().st_mtime_ns for path in detections}

    # Numbered above the bundled version.
    alone, beside = (manifest(tmp_path, f"asl-alphabet/{version}") for version in (2, 3))
    assert (alone["sha256"], alone["calibrations"]) == (beside["sha256"], beside["calibrations"])
    assert (alone["accuracy"]["unseen_signers"], beside["accuracy"]["unseen_signers"]) == (False, True)


@pytest.mark.parametrize(
    ("recipe", "arguments", "name", "words"),
    [
        (WEIGHTED, ["--hold-out", "dee"], "mine", "Its groups are: ann, bo, cy"),
        (WEIGHTED, [], "../outside", "cannot name a model"),
        (f"retaks = 1\n{WEIGHTED}", [], "mine", "retaks"),
        (BRANCHES + "[fitting]", [], "mine", "needs exactly the tables"),
        (WEIGHTED.replace("landmark-mlp-v1", "landmark-mpl-v1"), [], "mine", "The networks are"),
        (WEIGHTED.replace("landmark-mlp-v1", "landmark-tcn-v1"), [], "mine", "to read hand-landmarks-v1"),
    ],
    ids=["group", "name", "misspelt setting", "no fitting", "misspelt network", "unsuited network"],
)
def test_a_mistake_is_named_and_stores_nothing(signs, train, tmp_path, recipe, arguments, name, words):
    done = train(signs, recipe, *arguments, name=name, check=False)
    assert done.returncode == 1
    assert words in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["recipe.toml"]


def test_the_shipped_recipes_load():
    names = [line.split()[0] for line in signserve("recipes").stdout.splitlines()]
    assert {"asl-alphabet", "clips", "default", "isl-emergency", "khan-within-blocks", "single-frame"} < {*names}


@pytest.mark.long
@pytest.mark.parametrize("recipe", ["landmarks-pixels", "landmarks"])
def test_a_shipped_recipe_learns(signs, tmp_path, recipe):
    signserve("train", signs, "--name", "mine", "--recipe", recipe, cwd=tmp_path)
    recognizer = Recognizer("mine", model_store=tmp_path / "model_store")
    assert recognizer.predict(np.asarray(draw_hand("L", tilt=5))).label == "لا"
