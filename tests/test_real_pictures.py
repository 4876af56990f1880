import json

import numpy as np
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


def test_a_stranger_is_read(data, recognizer):
    skipped = ("--skip-label", "J", "--skip-label", "Z")
    score = json.loads(signserve("evaluate", "asl-alphabet", data / "asl-kaggle", *skipped, "--json").stdout)
    assert score["samples"] == 2400
    assert score["top1"] >= 0.76
