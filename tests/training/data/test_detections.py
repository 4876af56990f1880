import pytest

from signserve.hands.detection.detector import Detection
from signserve.recognition.pipeline import Pipeline
from signserve.training.data import detections
from signserve.training.data.dataset import Sample


@pytest.mark.parametrize("change", ["nothing", "engine", "networks"])
def test_cached_hands_are_used_only_for_the_same_detector(recognizer, photo, tmp_path, monkeypatch, change):
    pipeline = Pipeline(recognizer.pipeline.settings, recognizer.pipeline.runtime)
    pipeline.settings = pipeline.settings.model_copy(update={"cache_dir": tmp_path / "new/cache"})
    (path := tmp_path / "hand.jpg").write_bytes(photo("L"))

    def count_hands():
        found = detections.Detections(pipeline)
        return list(found.map(lambda _, views: len(views[0].hands), [Sample(path, "L", "ann")], "Finding hands"))

    assert count_hands() == [1]
    monkeypatch.setattr(pipeline.detector, "detect", lambda frame, wanted: Detection([]))
    if change == "engine":
        monkeypatch.setattr(pipeline.detector._landmarks, "engine", "another-precision")
    elif change == "networks":
        monkeypatch.setattr(detections, "source_digest", lambda *modules: "other code")
    assert count_hands() == [1 if change == "nothing" else 0]
