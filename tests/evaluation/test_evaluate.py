import json
import re

import pytest

from tests.support.filming import frame, held, jpeg, video
from tests.support.processes import signserve

MARKUP = "<script>ann"


@pytest.fixture
def signs(tmp_path):
    """Filed under B: two Bs, an L, a clip of an L, and an empty wall. Under L: one L."""
    for label, poses in {"B": ["B", "B", "L", None], "L": ["L"]}.items():
        (folder := tmp_path / "signs" / MARKUP / label).mkdir(parents=True)
        for number, pose in enumerate(poses):
            (folder / f"{number}.jpg").write_bytes(jpeg(frame(pose)))
    (tmp_path / "signs" / MARKUP / "B/clip.mp4").write_bytes(video(held(("L", 1))))
    return tmp_path / "signs"


def test_each_label_and_the_calibration(signs):
    (signs / MARKUP / "L").rename(signs / MARKUP / "l ")
    (signs / MARKUP / "nothing").mkdir()
    (signs / MARKUP / "nothing/wall.jpg").write_bytes(jpeg(frame(None)))
    score = json.loads(signserve("evaluate", "asl-alphabet", signs, "--json").stdout)
    assert score["none_samples"] == 1
    assert (score["top1"], score["missed_hands"]) == pytest.approx((3 / 6, 1 / 6))
    assert score["labels"] == {
        "B": {"samples": 5, "precision": 1, "recall": 0.4, "f1": pytest.approx(4 / 7), "read_as": {"B": 2, "L": 2}},
        "L": {"samples": 1, "precision": pytest.approx(1 / 3), "recall": 1, "f1": 0.5, "read_as": {"L": 1}},
    }
    # Sure of all five, and right about three.
    assert score["calibration_error"] == pytest.approx(0.4, abs=0.05)


def test_a_report_that_compares_two_versions(signs, store, tmp_path):
    store("mine", 1)
    path = store("mine", 2) / "manifest.json"
    swapped = json.loads(path.read_text())
    swapped["labels"] = [{"B": "L", "L": "B"}.get(label, label) for label in swapped["labels"]]
    path.write_text(json.dumps(swapped | {"curves": {"pixels": {"steps": 70, "loss": [2, 1], "right": [0.2, 0.9]}}}))

    arguments = ["--against", "mine:1", "--report", tmp_path / "new/report.html", "--model-store", store.path]
    assert "Against mine:1: 2 gained, 3 lost." in signserve("evaluate", "mine:2", signs, *arguments).stdout
    page = (tmp_path / "new/report.html").read_text()
    assert page.count("<img") == 4
    assert page.count("<svg") == 3
    assert "70 steps" in page
    assert "&lt;script&gt;ann" in page
    assert "<script" not in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))
