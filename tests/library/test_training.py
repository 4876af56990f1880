import signserve
from tests.support.drawing import draw_hand
from tests.training.people import PEOPLE, photograph

QUICK = 'extends = "landmarks"\nretakes = 0\n[fitting.landmarks]\nsteps = 100\n'


def test_a_model_is_trained_loaded_and_evaluated(tmp_path):
    for person in PEOPLE:
        photograph(tmp_path / "signs" / person, person, {"bee": "B", "el": "L"})
    (recipe := tmp_path / "quick.toml").write_text(QUICK)
    store = tmp_path / "store"

    trained = signserve.train(tmp_path / "signs", "mine", recipe=recipe, hold_out="cy", model_store=store)
    assert (str(trained.version), list(trained.evaluation.groups), trained.evaluation.top1) == ("mine:1", ["cy"], 1)
    with signserve.Recognizer(str(trained.version), model_store=store) as recognizer:
        assert recognizer.predict(draw_hand("L")).predictions[0].label == "el"

    report = tmp_path / "report.html"
    score = signserve.evaluate("mine", [str(tmp_path / "signs")], skip_label="bee", report=report, model_store=store)
    assert (score.samples, score.top1, list(score.labels)) == (12, 1, ["el"])
    assert "mine" in report.read_text()
