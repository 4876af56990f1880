import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.answers import answer, assert_problem
from tests.support.processes import eventually, logged
from tests.support.sockets import begin_post, finish


@pytest.fixture(scope="module")
def points(predict, photo):
    return np.array(predict(photo("L"), landmarks=True)["hands"][0]["landmarks"])


def body(points, width=640, height=480, **hand):
    return {"hands": [{"landmarks": np.asarray(points).tolist(), **hand}], "width": width, "height": height}


def best(result):
    return result["label"], pytest.approx(result["predictions"][0]["probability"], abs=1e-3)


def test_landmarks_alone_are_read(predict, points):
    result = predict(json=body(points))
    assert (result["status"], result["label"], result["hands"][0]["handedness"]) == ("ok", "L", None)
    assert result["media"] == {"kind": "landmarks", "width": 640, "height": 480}

    objects = [{"x": x, "y": y, "z": z, "visibility": 0} for x, y, z in points]
    named = predict(json=body(objects, handedness="Left"))
    assert (named["predictions"], named["hands"][0]["handedness"]) == (result["predictions"], "left")


def test_a_body_too_long_for_the_event_loop_gives_the_same_answer(predict, points):
    text = json.dumps(body(points))
    assert predict(text + " " * 100_000)["predictions"] == predict(text)["predictions"]


def test_each_of_a_burst_gets_its_own_answer_and_its_own_line(server, points):
    sent = {
        f"burst-{width}": begin_post(
            server, json.dumps(body(points, width)).encode(), **{"X-Request-ID": f"burst-{width}"}
        )
        for width in range(600, 700)
    }
    for name, connection in sent.items():
        result = finish(connection).document
        assert result["request_id"] == name == f"burst-{result['media']['width']}"
    eventually(lambda: sent.keys() <= {line.get("request_id") for line in logged(server)})


def test_no_landmarks_is_no_hand(predict):
    assert predict(json={"hands": [], "width": 640, "height": 480})["status"] == "no_hand"


def test_a_hand_of_zeros_is_no_hand(predict, points):
    absent, both = body(points * 0), body(points)
    both["hands"] = absent["hands"] + both["hands"]
    assert answer(predict(json=both)) == answer(predict(json=body(points)))
    assert predict(json=absent)["status"] == "no_hand"


@given(scale=st.floats(0.2, 1), shift=st.floats(0, 0.3), mirror=st.booleans(), width=st.integers(480, 1280))
def test_place_size_side_and_aspect_do_not_matter(predict, points, scale, shift, mirror, width):
    moved = points * scale * (640 / width, 1, 640 / width) + (shift, shift, 0)
    if mirror:
        moved[:, 0] = 1 - moved[:, 0]
    assert best(predict(json=body(moved, width))) == best(predict(json=body(points)))


def test_rotate_applies_to_landmarks(predict, points):
    x, y, z = points.T
    sideways = np.stack([y, 1 - x, z * 640 / 480], axis=1)
    result = predict(json=body(sideways, 480, 640), rotate=90, landmarks=True)
    assert np.array(result["hands"][0]["landmarks"]) == pytest.approx(points, abs=1e-5)
    assert (result["label"], result["media"]["width"]) == ("L", 640)


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda points: points * (640, 480, 640), "pixels"),
        (lambda points: (points - points.mean(axis=0)) * 0.3, "world"),
        (lambda points: points * (1, 1, 0), "flat z"),
        (lambda points: points * (1, 1, 640), "scale"),
        (lambda points: points[:20], "21"),
        (lambda points: points[:, :2], "landmarks.0.2"),
        (lambda points: points * np.nan, "landmarks.0.0"),
    ],
)
def test_wrong_kinds_of_landmarks_are_refused(server, points, spoil, word):
    response = server.post("/v1/predict", content=json.dumps(body(spoil(points))))
    assert_problem(response, 422, "invalid_landmarks", word)
