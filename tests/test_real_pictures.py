import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.processes import signserve


def test_pictures_without_people_are_never_ok(data, recognizer):
    results = [recognizer.predict(path) for path in (data / "no-hands").iterdir()]
    assert results
    assert [result.label for result in results if result.status == "ok"] == []


def test_either_hand_is_read_alike(data, recognizer):
    # The model was trained on this signer, so this guards the path and measures nothing.
    paths = [path for path in (data / "frames").iterdir() if path.stem not in "JZ"]
    for flip in (Image.Image.copy, ImageOps.mirror):
        read = [recognizer.predict(np.asarray(flip(Image.open(path)))).predictions[0].label for path in paths]
        assert sum(label == path.stem for label, path in zip(read, paths, strict=True)) >= len(paths) - 1


def test_phone_photos(data, predict):
    assert [predict((data / f"formats/phone-12mp-{letter}.jpg").read_bytes())["label"] for letter in "LY"] == ["L", "Y"]


@pytest.mark.parametrize("every", [10, pytest.param(1, marks=pytest.mark.long)])
def test_an_unseen_signer_is_read(data, recognizer, tmp_path, every):
    for path in sorted(data.glob("asl-kaggle/**/[A-IK-Y]/*"))[::every]:
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        (tmp_path / path.parent.name / path.name).symlink_to(path)
    score = json.loads(signserve("evaluate", "asl-alphabet", tmp_path, "--json").stdout)
    assert score["samples"] == 2400 // every
    # A tenth of the pictures has a standard error of nearly three points.
    assert score["top1"] >= (0.76 if every == 1 else 0.7)
