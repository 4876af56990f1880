import pytest

from tests.hands.detection.test_detector import HARD_PICTURES
from tests.support.answers import assert_same_sign
from tests.support.processes import metric, serving


@pytest.mark.parametrize(("options", "runs"), [((), 3), (("--no-shortcuts",), 4)])
def test_an_easy_picture_needs_no_cnn_and_an_unclear_one_gets_it(predict, photo, options, runs):
    with serving("--models", "asl-alphabet", *options) as client:

        def networks_run_and_answer(pose):
            before = metric(client, "batch_size_count")
            result = client.post("/v1/predict", content=photo(pose)).json()
            return metric(client, "batch_size_count") - before, result

        easy_runs, result = networks_run_and_answer("L")
        assert easy_runs == runs
        assert_same_sign(result, predict(photo("L")))
        unclear_runs, result = networks_run_and_answer("open")
        assert (unclear_runs, result["status"]) == (4, "uncertain")


@pytest.mark.parametrize("name", HARD_PICTURES)
def test_hard_pictures_are_read_without_shortcuts_too(exact_recognizer, name):
    assert exact_recognizer.predict(HARD_PICTURES[name][0]()).predictions[0].label == "L"
