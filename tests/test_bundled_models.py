import json

import pytest

from signserve import Recognizer
from signserve.training.recipe import load_recipe
from tests.support.processes import ROOT, signserve

DRAWN = {
    "arsl-alphabet": {"L": "ل", "open": "ش"},
    "asl-digits": {"V": "2", "W": "6", "open": "5", "L": None},
    "bdsl-digits": {"V": "২", "W": "৩", "open": "৫", "L": "৭"},
    "sibi-alphabet": {"B": "B", "L": "L", "V": "V", "open": None},
}


@pytest.mark.parametrize("name", DRAWN)
def test_drawn_hands_are_read(server, photo, name):
    read = {
        pose: server.post(f"/v1/models/{name}/predict", content=photo(pose)).json()["label"] for pose in DRAWN[name]
    }
    assert read == DRAWN[name]


@pytest.mark.parametrize(
    ("name", "count"), [("arsl-alphabet", 32), ("asl-digits", 10), ("bdsl-digits", 10), ("sibi-alphabet", 26)]
)
def test_each_is_what_its_recipe_builds(server, name, count):
    assert len(server.get(f"/v1/models/{name}").json()["labels"]) == count
    recipe, folder = load_recipe(name), ROOT / "model_store" / name / "1"
    assert json.loads((folder / "manifest.json").read_text())["branches"] == recipe.model_dump(mode="json")["branches"]
    assert (folder / "README.md").read_text().endswith(recipe.card)


def test_a_score_on_stand_ins_is_not_one_on_unseen_signers(server):
    accuracy = server.get("/v1/models/bdsl-digits").json()["accuracy"]
    assert (accuracy["unseen_signers"], "stand-ins" in accuracy["method"]) == (False, True)


def test_pictures_without_people_are_never_ok(data, server):
    for name in DRAWN:
        recognizer = Recognizer(name)
        assert [path.name for path in (data / "no-hands").iterdir() if recognizer.predict(path).label] == []


def test_a_label_in_any_script_is_printed_and_drawn(server, photo, tmp_path):
    (tmp_path / "hand.jpg").write_bytes(photo("V"))
    done = signserve("predict", "hand.jpg", "--model", "bdsl-digits", "--annotate", "drawn", cwd=tmp_path)
    assert done.stdout.startswith("hand.jpg: ২ ")
    assert len(list((tmp_path / "drawn").iterdir())) == 1
