"""A name that both the user's store and the bundled one have."""

import shutil

import pytest

from signserve.errors import DataError, SetupError
from signserve.store import repository
from signserve.store.listing import ListedModel
from signserve.store.routing import promote, served_version
from tests.support.versions import write_version


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The bundled store has the versions 1, 2 and 4, and the user's has 2 and 3."""
    for folder in ("bundled/a/1", "bundled/a/2", "bundled/a/4", "own/a/2", "own/a/3"):
        write_version(tmp_path / folder)
    monkeypatch.setattr(repository, "BUNDLED_STORE", tmp_path / "bundled")
    return repository.Repository(tmp_path / "own")


def test_both_are_listed_and_the_users_answer(models):
    listed = ListedModel.of(models.models()["a"])
    sources = {each.version: each.source for each in listed.versions}
    assert sources == {1: "bundled", 2: "store", 3: "store", 4: "bundled"}
    assert (listed.default_version, models.next_number("a")) == (3, 5)


def test_a_bundled_version_never_stands_in_for_a_damaged_one(models, tmp_path):
    for number in (2, 3):
        (tmp_path / f"own/a/{number}/weights.safetensors").write_bytes(b"damaged")
    assert served_version(models.models()["a"]) is None


def test_a_bundled_version_is_promoted_in_the_users_store(models, tmp_path):
    versions = models.models()["a"]
    promote(versions, versions[0], None)
    assert served_version(versions) == versions[0]
    assert list(tmp_path.rglob("routing.json")) == [tmp_path / "own/a/routing.json"]


def test_a_first_version_is_a_canary_beside_the_bundled_one(models, tmp_path):
    shutil.rmtree(tmp_path / "own/a/2")
    versions = models.models()["a"]
    assert promote(versions, versions[2], 0.1).default == 4


def test_the_labels_to_keep_are_those_being_served(models):
    versions = models.models()["a"]
    labels = versions[0].read_manifest().signs
    with pytest.raises(DataError, match="0@3"):
        models.check_keeps_signs("a", labels)
    promote(versions, versions[0], None)
    models.check_keeps_signs("a", [*labels, "more"])
    models.check_keeps_signs("new", [])


def test_a_default_store_that_links_to_nothing_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model_store").symlink_to("unmounted")
    with pytest.raises(SetupError, match="unmounted"):
        repository.Repository.for_reading(None)
