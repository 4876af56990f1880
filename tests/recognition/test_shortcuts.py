import numpy as np
import pytest

from signserve import Recognizer
from tests.hands.detection.test_detector import HARD_PICTURES
from tests.support.answers import assert_same_sign
from tests.support.drawing import draw_hand, encoded
from tests.support.processes import metric, serving


@pytest.fixture(scope="module")
def hasty(cache_dir):
    return Recognizer("asl-alphabet", shortcuts=True)


def test_an_easy_picture_needs_no_cnn_and_an_unclear_one_gets_it(predict, photo):
    with serving("--models", "asl-alphabet", "--shortcuts") as client:

        def networks_run_and_answer(pose):
            before = metric(client, "batch_size_count")
            result = client.post("/v1/predict", content=photo(pose)).json()
            return metric(client, "batch_size_count") - before, result

        runs, result = networks_run_and_answer("L")
        assert runs == 3
        assert_same_sign(result, predict(photo("L")))
        runs, result = networks_run_and_answer("open")
        assert (runs, result["status"]) == (4, "uncertain")


@pytest.mark.parametrize("picture", HARD_PICTURES)
def test_hard_pictures_are_still_read(hasty, picture):
    assert hasty.predict(encoded(HARD_PICTURES[picture](), "PNG")).predictions[0].label == "L"


def test_of_two_hands_the_signing_one_is_still_read(hasty):
    background = draw_hand("open", wrist=(0.72, 0.62), palm=0.24)
    result = hasty.predict(np.asarray(draw_hand("L", wrist=(0.25, 0.65), palm=0.22, wall=background)))
    assert (result.label, len(result.hands)) == ("L", 2)
