import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signserve.recognition.decision import calibrated
from signserve.training.calibration import calibrate
from signserve.training.recipe import load_recipe

LABELS = ["A", "B", "C", "none"]


def predictions(sharpness, count=4000):
    """Logits, and targets drawn from the very probabilities that they stand for."""
    random = np.random.default_rng(0)
    logits = random.normal(0, sharpness, (count, len(LABELS)))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


@given(overconfidence=st.floats(0.5, 5))
def test_the_temperature_undoes_overconfidence(overconfidence):
    logits, targets = predictions(3, 1500)
    (fitted,) = calibrate(load_recipe("landmarks"), {"landmarks": logits * overconfidence}, targets, LABELS)
    assert fitted.temperature == pytest.approx(overconfidence, rel=0.1)


def test_pixels_are_not_calibrated_on_answers_that_the_landmarks_give_alone():
    logits, targets = predictions(7)
    # Where the landmarks are sure, the pixels are surer still, and wrong. Serving never hears them there.
    misleading = np.where(calibrated(logits, 1)[:, :3].max(axis=1, keepdims=True) > 0.99, -9 * logits, logits)
    recipe = load_recipe("landmarks-pixels").model_copy(update={"ok_precision": 0.9, "most_none_ok": 1})
    both, _ = calibrate(recipe, {"landmarks": logits, "pixels": misleading}, targets, LABELS)
    assert both.threshold == 0.5


@pytest.mark.parametrize(("precision", "most_none_ok"), [(0.98, 1), (0, 0.04)])
def test_the_threshold_is_the_lowest_that_keeps_its_promise(precision, most_none_ok):
    logits, targets = predictions(7)
    recipe = load_recipe("landmarks").model_copy(update={"ok_precision": precision, "most_none_ok": most_none_ok})
    (fitted,) = calibrate(recipe, {"landmarks": logits}, targets, LABELS)
    odds = np.exp(logits / fitted.temperature)
    signs = (odds / odds.sum(axis=1, keepdims=True))[:, :3]

    def kept(threshold):
        ok, signed = signs.max(axis=1) > threshold, targets < 3
        return (signs.argmax(axis=1) == targets)[ok & signed].mean() >= precision and ok[~signed].mean() <= most_none_ok

    assert kept(fitted.threshold)
    assert not kept(fitted.threshold - 0.01)
