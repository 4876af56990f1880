"""The bundled clip model. Its training data is in `data`, so these check the path and not the accuracy."""

import av
import numpy as np
import pytest

from benchmarks.conditions import as_gif
from signserve import Recognizer
from tests.support.answers import answer
from tests.support.drawing import draw_hand
from tests.support.filming import FORMS, frame, held, moving, video


@pytest.fixture(scope="module")
def words(cache_dir):
    return Recognizer()


def at_30_a_second(path):
    with av.open(path) as container:
        return [each.to_ndarray(format="rgb24") for each in container.decode(video=0) for _ in range(6)]


@pytest.mark.parametrize(
    "frames",
    [
        lambda: held(("open", 2)),
        lambda: held(("B", 2)),
        lambda: [np.asarray(draw_hand("open", (480, 360), palm=0.22, tilt=25 * np.sin(n))) for n in range(18)],
        lambda: [frame("open", 0.12 * np.sin(n)) for n in range(18)],
        lambda: moving("V", (0, 0.3), (0, -0.1)) + moving("W", (0, -0.1), (0.2, 0.3)),
    ],
    ids=["resting", "raised", "waving from the wrist", "waving from the elbow", "another sign"],
)
def test_no_false_alarm(server, words, frames):
    clip = video(frames())
    result = server.post("/v1/predict", content=clip).json()
    assert (result["model"]["name"], result["status"]) == ("isl-emergency", "uncertain")
    assert answer(words.predict(clip).model_dump()) == answer(result)


def test_every_form_gives_one_word(words, data):
    frames = at_30_a_second(data / "isl-emergency/signer-16/thief/001.mp4")
    assert {name: words.predict(form(frames)).label for name, form in FORMS.items()} == dict.fromkeys(FORMS, "thief")


def test_a_grey_clip_keeps_its_word_as_a_dithered_gif(words, data):
    assert words.predict(as_gif(data / "isl-emergency/signer-16/help/001.mp4")).label == "help"


def test_each_word(words, data):
    clips = sorted(data.glob("isl-emergency/signer-17/*/001.mp4"))
    assert [words.predict(clip).predictions[0].label for clip in clips] == [clip.parent.name for clip in clips]


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("malaysian-badan.gif", "uncertain"),
        ("malaysian-kecemasan.gif", "uncertain"),
        ("chrome-mediarecorder.webm", "no_hand"),
    ],
)
def test_clips_of_other_things(words, data, name, status):
    assert words.predict(data / "formats" / name).status == status
