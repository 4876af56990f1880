import pytest

from signserve.errors import DataError
from signserve.training.data.dataset import find_by_folder, gather_samples
from signserve.training.data.labels import with_one_spelling
from signserve.training.data.names import part_of
from signserve.training.data.splits import split_by_group
from signserve.training.recipe import load_recipe

RECIPE = load_recipe("landmarks")


@pytest.fixture
def read(tmp_path):
    """Makes each file, or four pictures in each folder, and returns the samples of the folders at the top."""

    def samples(*entries, recipe=RECIPE, known=()):
        for entry in entries:
            for name in [entry] if "." in entry else [f"{entry}/{number}.jpg" for number in range(4)]:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).touch()
        return with_one_spelling(gather_samples(find_by_folder(sorted(tmp_path.iterdir())), recipe), known)

    return samples


def under(groups, labels="AB"):
    return [f"{group}/{label}" for group in groups.split() for label in labels]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([*under("d/x_train/x_train"), "d/x_test/x_test"], under("x_train")),
        (under("d/x_train/x_train d/x_test/x_test"), under("x_train x_test")),
        ([*under("d/train"), "d/test", "d/test/many/0.txt"], under("train")),
        (under("d/train/ann d/test"), under("train/ann test")),
        (under("asl_train/ann asl_test/ann"), under("asl_train/ann asl_test/ann")),
        (under("training-photos/ann"), under("ann")),
        (["d/train", "d/test", "d/bus", "d/bus/0.xml"], ["d/train", "d/test", "d/bus"]),
        ([*under("d"), "more/train"], [*under("d"), "more/train"]),
        ([*under("d/ann"), "d/docs/chart.png", "d/notes/read.txt"], under("ann")),
    ],
)
def test_a_layout_gives_its_groups_and_labels(read, entries, expected):
    assert {f"{sample.group}/{sample.label}" for sample in read(*entries)} == {*expected}


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (["d/train", "d/valid", "d/test", "d/train/_annotations.coco.json"], "COCO"),
        (["d/batch-1", "d/batch-1/_annotations.coco.json"], "COCO"),
        (["d/train2017", "d/val2017", "d/annotations/instances_val2017.json"], "COCO"),
        (["d/train/images", "d/train/labels/0.txt", "d/data.yaml"], "YOLO"),
        (["d/images/train", "d/images/val", "d/labels/train/0.txt"], "YOLO"),
        (["d/train", "d/test"], "no folders named for labels"),
        (["d/train", *under("d/test")], "do not fit one layout"),
        ([*under("d/ann/monday"), *under("d/bo")], "do not fit one layout"),
        (under("d/archive/signs/ann"), "do not fit one layout"),
    ],
)
def test_a_layout_that_would_mislead_is_refused(read, entries, words):
    with pytest.raises(DataError, match=words):
        read(*entries)


def test_parts_are_told_by_the_words_of_their_names():
    parts = {"asl_train": "train", "TestSet": "test", "trainset": "train", "val2017": "valid", "asl-val/bo": "valid"}
    others = dict.fromkeys(["Val Smith", "valerie", "contest", "train_test_split", "ann/test"])
    assert {name: part_of(name) for name in parts | others} == parts | others


def test_spellings_of_a_label_are_one_label(read):
    samples = read("d/ann/A", "d/bo/A", "d/cy/a", "d/ann/L", "d/bo/L ", "d/cy/ NONE", "d/cy/b", known=["B"])
    assert {sample.label for sample in samples} == {"A", "B", "L", "none"}


def test_cases_side_by_side_are_refused_unless_the_model_has_both(read, tmp_path):
    samples = read("d/ta", "d/Ta", known=["ta", "Ta"])
    if len(list((tmp_path / "d").iterdir())) == 1:
        pytest.skip("this file system ignores case")
    assert {sample.label for sample in samples} == {"ta", "Ta"}
    with pytest.raises(DataError, match=r"Ta and ta .* differ only in case"):
        read()


@pytest.mark.parametrize(
    ("entries", "folds", "held_out", "unseen"),
    [
        ([*under("school"), "eleventh/C"], [["random quarter"]], [], False),
        ([*under("school", "ABCDE"), *under("extra", "AF")], [["random quarter"]], [], False),
        ([*under("d/ann"), *under("d/bo", "ABC"), "eleventh/D"], [["random quarter"]], [], False),
        ([*under("d/ann", "ABC"), *under("d/bo", "ABCD"), "eleventh/E"], [["ann"]], [], True),
        ([*under("d/ann", "ABCD"), *under("d/bo", "ABC"), "eleventh/E"], [["bo"]], [], True),
        (under("asl_train asl_test"), [["random quarter"]], ["asl_test"], False),
        (under("d/train/Ann d/valid/bo d/test/ann"), [["valid/bo"]], ["test/ann"], False),
    ],
)
def test_a_fold_is_scored_on_signs_that_the_rest_has(read, entries, folds, held_out, unseen):
    split = split_by_group(read(*entries), RECIPE, [])
    assert (split.folds, split.held_out, split.unseen_signers) == (folds, held_out, unseen)


def test_a_label_that_only_calibrates_is_left_out(read):
    split = split_by_group(read(*under("d/train"), *under("d/valid", "ABC")), RECIPE, [])
    assert {sample.label for sample in split.samples} == {"A", "B"}


@pytest.mark.parametrize("scored", [True, False])
def test_borrowed_signs_that_are_scored_are_stand_ins(read, scored):
    borrow = [{"source": "other", "labels": {"X": "A"}, "scored": scored}]
    recipe = RECIPE.model_validate(RECIPE.model_dump() | {"lenders": ["other"], "borrow": borrow})
    samples = read(*under("d/ann d/bo"), *under("other/ann other/bo", "X"), recipe=recipe)
    assert split_by_group(samples, recipe, []).scores_stand_ins == scored
