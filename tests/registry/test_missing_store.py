import pytest

from signserve.registry.registry import Registry
from signserve.settings import Settings
from tests.support.versions import write_version


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("leaves_folder", [False, True])
def test_a_store_that_goes_away_changes_no_answer(recognizer, tmp_path, monkeypatch, named, leaves_folder):
    monkeypatch.chdir(tmp_path)
    store = tmp_path / "model_store"
    write_version(store / "asl-digits/2")
    failures = []
    settings = Settings.from_options(model_store=store if named else None)
    registry = Registry(settings, recognizer.pipeline.runtime, lambda: failures.append(1))

    def answering():
        for _ in range(3):
            registry.refresh()
        return registry.load("asl-digits").identity.version

    assert answering() == 2
    store.rename("away")
    if leaves_folder:
        store.mkdir()
    assert (answering(), failures) == (2, [1])
    assert "missing or empty" in registry.describe("asl-digits").error

    write_version(store / "asl-digits/3")
    assert (answering(), registry.describe("asl-digits").error) == (3, None)
