"""A run stores a model that means what it says, or says why it stores none."""

from functools import partial
from pathlib import Path

import pytest
import torch

import signserve
from signserve.errors import CheckpointError, DataError, SetupError
from signserve.evaluation.scores import Outcome
from signserve.recognition.model import Model
from signserve.store.repository import Repository
from signserve.training import trainer
from signserve.training.chance import check_above_chance
from tests.support.filming import frame, jpeg
from tests.training.people import photograph

QUICK = 'extends = "landmarks"\nretakes = 0\n{}\n[fitting.landmarks]\nsteps = 60\nbatch = 32\n'


class TorchRuntime:
    """Scores a model in torch, which saves the ten seconds of converting it."""

    def load(self, specs):
        return [partial(self.run, spec.build()) for spec in specs]

    def run(self, module, *inputs):
        return [module(*(torch.tensor(each)[None] for each in inputs))[0].numpy()]


@pytest.fixture
def train(tmp_path, recognizer, monkeypatch):
    """Photographs each person's poses, and trains on them."""
    monkeypatch.setattr(trainer, "Pipeline", lambda *_: recognizer.pipeline)
    monkeypatch.setattr(trainer, "Model", lambda identity, checkpoint, *_: Model(identity, checkpoint, TorchRuntime()))

    def run(people, name="mine", keys="", **options):
        for person, poses in people.items():
            photograph(tmp_path / "signs" / person, person, poses)
        (recipe := tmp_path / "quick.toml").write_text(QUICK.format(keys))
        return signserve.train(tmp_path / "signs", name, recipe=recipe, model_store=tmp_path / "store", **options)

    return run


def test_a_fold_is_scored_and_calibrated_only_on_signs_that_it_trained_on(train, tmp_path):
    for person in ("ann", "cy"):
        (tmp_path / "signs" / person / "nothing").mkdir(parents=True)
        (tmp_path / "signs" / person / "nothing/wall.jpg").write_bytes(jpeg(frame(None)))
    people = {"ann": {"B": "B", "L": "L"}, "cy": {"b": "B", "L ": "L", "V": "V"}}
    trained = train(people, keys='folds = [["cy"]]')
    score, manifest = trained.evaluation, trained.version.read_manifest()
    assert (score.samples, score.top1, score.missed_hands, score.none_samples) == (8, 1, 0, 1)
    assert "Not scored: V." in trained.method
    assert manifest.labels == ("B", "L", "V")
    assert manifest.calibrations[0].temperature < 1


def test_a_version_that_loses_labels_is_refused(train, tmp_path):
    with pytest.raises(DataError, match=r"lose 24 of the labels .*: A, C, .*--replace"):
        train({"ann": {"B": "B", "L": "L"}}, "asl-alphabet")
    assert not (tmp_path / "store").exists()


def test_a_group_with_no_trained_sign_is_refused(train):
    with pytest.raises(DataError, match="cy cannot score the model"):
        train({"ann": {"B": "B", "L": "L"}, "cy": {"V": "V"}}, hold_out="cy")


def test_a_model_near_chance_is_not_stored(train, tmp_path):
    with pytest.raises(DataError, match="near chance"):
        train({"ann": {"one": "B", "two": "L"}, "cy": {"one": "L", "two": "B"}})
    assert not (tmp_path / "store").exists()


def test_a_finished_run_outlives_a_failed_conversion(train, tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise CheckpointError("The network cannot be converted.")

    monkeypatch.setattr(trainer, "Model", fail)
    with pytest.raises(CheckpointError):
        train({"ann": {"B": "B", "L": "L"}})
    repository, (draft,) = Repository(tmp_path / "store"), (tmp_path / "store/mine").iterdir()
    assert f"{draft}. Rename that folder to 1" in caplog.text
    assert "mine" not in repository.models()
    draft.rename(draft.with_name("1"))
    assert repository.served_signs("mine") == ["B", "L"]


def test_the_cache_is_created_or_refused_before_any_work(train, tmp_path):
    with pytest.raises(DataError, match="is not a folder"):
        train({}, cache_dir=tmp_path / "new/cache")
    assert (tmp_path / "new/cache").is_dir()
    with pytest.raises(SetupError, match="--cache-dir"):
        train({}, cache_dir=tmp_path / "quick.toml/cache")


@pytest.mark.parametrize(
    ("signs", "right_of_files", "stored"),
    [
        (2, [(1, 1), (1, 1)], True),
        (2, [(3, 4), (2, 4)], False),
        (2, [(90, 90), (0, 10)], False),
        (2, [(550, 1000), (550, 1000)], False),
        (26, [(1, 10)] * 26, False),
        (100, [(2, 10)] * 100, True),
        (1, [(3, 3)], True),
    ],
)
def test_what_is_near_chance(signs, right_of_files, stored):
    labels = list(map(str, range(signs)))
    outcomes = [
        Outcome(Path(), label, "ann", [label if number < right else "other", *labels[1:]], ok=True, probability=1)
        for label, (right, files) in zip(labels, right_of_files, strict=True)
        for number in range(files)
    ]
    if stored:
        check_above_chance(outcomes)
    else:
        with pytest.raises(DataError, match="near chance"):
            check_above_chance(outcomes)
