import json
import signal
import subprocess
import sys
import unicodedata
from functools import partial

import numpy as np
import pytest
from PIL import ImageOps

from signserve import Recognizer
from signserve.training.data.dataset import find_samples
from signserve.training.data.splits import split_by_group
from signserve.training.recipe import load_recipe
from tests.support.drawing import WALL, draw_hand
from tests.support.processes import signserve
from tests.training.people import photograph


def draw_both(poses, size=(640, 480), wall=WALL, **look):
    """The first hand is on the left of the picture, and the second, if any, on the right."""
    left, *right = poses
    picture = ImageOps.mirror(draw_hand(left, size, (0.73, 0.75), 0.25, wall=wall, **look))
    return draw_hand(right[0], size, (0.73, 0.75), 0.25, wall=np.asarray(picture), **look) if right else picture


def test_train_valid_and_test_folders_need_no_options(tmp_path, photo):
    poses = {"মা": "B", unicodedata.normalize("NFD", "métro"): "L"}
    for part, person in {"Train": "ann", "valid": "bo", "test": "cy"}.items():
        photograph(tmp_path / "photos" / part, person, poses)
    (tmp_path / "photos/Train/মা/Thumbs.db").write_bytes(b"clutter")
    (tmp_path / "photos/README.txt").write_text("My signs")

    done = signserve("train", "photos", "--name", "mine", cwd=tmp_path)
    assert "Using the recipe landmarks:" in done.stderr
    assert "Skipping" not in done.stderr
    assert "Measured on test" in done.stdout
    assert "NOT a score on unseen signers" in done.stdout
    recognizer = Recognizer("mine", model_store=tmp_path / "model_store")
    assert recognizer.model.manifest.calibrations[0].threshold >= 0.7
    assert [recognizer.predict(photo(pose)).label for pose in "BL"] == ["মা", "métro"]


def test_two_handed_signs_are_read_from_both_hands(tmp_path):
    # No single hand tells any of these from all the others.
    poses = {"quote": ("V", "V"), "corner": ("V", "L"), "frame": ("L", "L"), "two": ("V",)}
    for person in ("ann", "bo"):
        photograph(tmp_path / "photos" / person, person, poses, draw_both)
    done = signserve("train", "photos", "--name", "mine", cwd=tmp_path)
    assert "Using the recipe two-hands" in done.stderr
    assert "NOT a score" not in done.stdout

    recognizer = Recognizer("mine", model_store=tmp_path / "model_store")
    for label, pair in [*poses.items(), ("corner", ("L", "V"))]:
        result = recognizer.predict(np.asarray(draw_both(pair, tilt=5)))
        assert (result.predictions[0].label, len(result.hands)) == (label, len(pair))


@pytest.mark.parametrize(
    ("groups", "folds", "held_out", "refits", "unseen"),
    [
        (["train", "val", "test"], [["val"]], ["test"], False, False),
        (["train", "test"], [["random quarter"]], ["test"], True, False),
        (["train", "valid"], [["valid"]], [], False, False),
        (["test"], [["random quarter"]], [], True, False),
        (["train/ann", "valid/bo", "test/cy"], [["valid/bo"]], ["test/cy"], False, True),
        (["train/ann", "valid/bo", "test/ann"], [["valid/bo"]], ["test/ann"], False, False),
    ],
)
@pytest.mark.parametrize("name", ["photos", "training"])
def test_named_parts_are_used_as_they_are_named(tmp_path, name, groups, folds, held_out, refits, unseen):
    for group in groups:
        for label in ("train", "None"):
            (tmp_path / name / group / label).mkdir(parents=True)
            for number in range(4):
                (tmp_path / name / group / label / f"{number}.jpg").touch()
    samples = find_samples(tmp_path / name)
    assert {sample.label for sample in samples} == {"train", "none"}
    split = split_by_group(samples, load_recipe("landmarks"), [])
    assert (split.folds, split.held_out, split.refits, split.unseen_signers) == (folds, held_out, refits, unseen)


def test_a_stopped_run_leaves_no_version(signs, tmp_path):
    command = [sys.executable, "-m", "signserve", "train", signs, "--name", "mine"]
    # A shell's background job ignores Ctrl-C, and so would the run if the tests were one.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as run:
        assert any("Fold 1" in line for line in run.stderr)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode
    assert list(tmp_path.iterdir()) == []


@pytest.mark.long
def test_ten_photos_of_each_letter_carry_over_to_another_person(data, tmp_path):
    for letter in "ABCDEFGHIKLMNOPQRSTUVWXY":
        (tmp_path / "photos" / letter).mkdir(parents=True)
        for path in sorted((data / "asl/rehman" / letter).iterdir())[::2][:10]:
            (tmp_path / "photos" / letter / path.name).symlink_to(path)
    signserve("train", "photos", "--name", "mine", cwd=tmp_path)
    score = json.loads(signserve("evaluate", "mine", data / "asl/massey-2", "--json", cwd=tmp_path).stdout)
    assert score["top1"] >= 0.85
