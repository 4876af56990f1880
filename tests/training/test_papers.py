import json

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st

from signserve import Recognizer
from signserve.features import HandMeasures, HandsCrop, Silhouette
from signserve.hands import Hand
from signserve.media.frame import Frame, Picture
from signserve.networks.papers.capsules import Capsules
from signserve.training.search.atom import minimise
from tests.support.drawing import draw_hand, joints
from tests.support.filming import frame, video
from tests.support.processes import serving, signserve
from tests.training.brief import train_briefly
from tests.training.people import PEOPLE, photograph

POSES = {"B": "B", "L": "L", "V": "V", "5": "open"}
SMALL_SEARCH = "[search]\npopulation = 4\ngenerations = 2\nsteps = 20\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, recognizer):
    root = tmp_path_factory.mktemp("papers")
    for part, person in zip(("train", "valid", "test"), PEOPLE, strict=True):
        photograph(root / part, person, POSES)
    return root


@pytest.fixture
def train(folder, tmp_path):
    def run(recipe, changes, *arguments, data=()):
        (tmp_path / "recipe.toml").write_text(f'extends = "{recipe}"\n{changes}')
        signserve("train", folder, *data, "--name", "mine", "--recipe", "recipe.toml", *arguments, cwd=tmp_path)
        return json.loads((tmp_path / "model_store/mine/1/manifest.json").read_text())

    return run


def test_capsules_need_no_kernel_that_torch_would_compile_on_a_gpu():
    with torch.profiler.profile(record_shapes=True) as profile:
        Capsules(5)(torch.zeros(2, 48, 48, 3)).sum().backward()
    inner_sizes = [event.input_shapes[0][2] for event in profile.events() if event.name == "aten::bmm"]
    # Torch gives a batch of outer products to Triton.
    assert min(inner_sizes) > 1


def test_khotimah_searches_and_averages_the_frames_of_a_sign(train, tmp_path, photo):
    (clips := tmp_path / "clips/train/B").mkdir(parents=True)
    (clips / "held.mp4").write_bytes(video([frame("B")] * 12))
    stored = train("khotimah", f"{SMALL_SEARCH}[fitting.measures]\nsteps = 100", data=[tmp_path / "clips"])
    options = stored["branches"][0]["network"]["options"]
    assert (len(options["low"]), len(options["rule"]), len(options["selected"])) == (34, 2, 3)
    assert stored["accuracy"]["top1"] >= 0.75

    recognizer = Recognizer("mine", model_store=tmp_path / "model_store")
    assert recognizer.predict(photo("L")).predictions[0].label == "L"
    assert recognizer.predict([photo("L")] * 6 + [photo("V")] * 6).text == "LV"


def test_without_the_train_extra_only_the_genetic_search_is_refused(folder, tmp_path):
    # `python -m` finds a module in the working folder before the installed one.
    (tmp_path / "pygad.py").write_text("raise ModuleNotFoundError(name='pygad')")
    refused = signserve("train", folder, "--name", "mine", "--recipe", "khotimah", cwd=tmp_path, check=False)
    assert refused.returncode == 1
    assert "`train` extra" in refused.stderr
    (tmp_path / "brief.toml").write_text('extends = "landmarks"\n[fitting.landmarks]\nsteps = 20')
    assert (
        "Stored mine:1" in signserve("train", folder, "--name", "mine", "--recipe", "brief.toml", cwd=tmp_path).stdout
    )


@pytest.mark.long
def test_asodcae_searches_within_its_ranges(train, tmp_path, photo):
    stored = train("asodcae", f"{SMALL_SEARCH}ranges = {{ filters = [8, 12] }}\n[fitting.pixels]\nepochs = 100")
    options = stored["branches"][0]["network"]["options"]
    assert options["filters"] in range(8, 13)
    assert 0 <= options["dropout"] <= 0.5
    assert Recognizer("mine", model_store=tmp_path / "model_store").predict(photo("L")).predictions[0].label == "L"


@pytest.mark.long
def test_shamrat_learns(train, tmp_path, photo):
    train("shamrat", "[fitting.silhouette]\nepochs = 60\nbatch = 16")
    assert Recognizer("mine", model_store=tmp_path / "model_store").predict(photo("V")).predictions[0].label == "V"


@pytest.mark.long
@pytest.mark.parametrize(
    ("backbones", "millions", "features"),
    [
        (["densenet121"], 6.95, 1024),
        (["vgg16"], 14.71, 512),
        (["resnet50"], 23.51, 2048),
        (["mobilenetv2"], 2.22, 1280),
        (["xception"], 20.81, 2048),
        (["efficientnet_b0"], 4.01, 1280),
        (["inception_v3"], 21.79, 2048),
        (["nasnet_mobile"], 4.23, 1056),
        (["mobilenetv2", "efficientnet_b0"], 6.23, 2560),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_each_of_ismails_backbones_is_stepped_saved_and_served(folder, tmp_path, photo, backbones, millions, features):
    recipe, member = ("ismail-single", "pixels") if len(backbones) == 1 else ("ismail-multi", "first+second")
    changes = f'[fitting."{member}"]\nsteps = 2\nbatch = 4\npretrained = false'
    (tmp_path / "recipe.toml").write_text(f'extends = "{recipe}"\n{changes}')
    train_briefly(folder, "mine", tmp_path, backbone=backbones)

    tensors = safetensors.numpy.load_file(tmp_path / "model_store/mine/1/weights.safetensors")
    learned = [
        each.size for name, each in tensors.items() if ".encoders." in name and name.endswith(("weight", "bias"))
    ]
    assert sum(learned) / 1e6 == pytest.approx(millions, abs=0.01)
    assert tensors[f"{member}.head.weight"].shape == (len(POSES), features)
    with serving("--models", "mine", cwd=tmp_path) as client:
        predictions = client.post("/v1/predict", content=photo("L")).json()["predictions"]
    assert sum(each["probability"] for each in predictions) == pytest.approx(1, abs=1e-4)


def test_backbones_must_match_the_recipe(folder, tmp_path):
    arguments = ("--name", "mine", "--recipe", "ismail-multi", "--backbone", "vgg16")
    assert "takes 2 --backbone" in signserve("train", folder, *arguments, cwd=tmp_path, check=False).stderr


@given(st.sampled_from(["B", "L", "V"]), st.floats(0.05, 0.4), st.floats(0.3, 0.7), st.sampled_from([1, -1]))
def test_the_measures_ignore_a_hands_size_place_and_side(pose, size, place, side):
    def measures(size, place, side):
        hand = Hand((joints(pose) * (side, -1, -1) * size + (place, 0.8, 0)).astype(np.float32), 1, None)
        return HandMeasures(name="hand-measures-v1").extract(Picture(500, 500), [hand])

    assert measures(size, place, side) == pytest.approx(measures(0.2, 0.5, 1), abs=2e-3)


def test_the_silhouette_is_the_hand_and_not_another_patch_of_skin(recognizer):
    pixels = np.array(draw_hand("V"))
    hands = recognizer.pipeline.detector.detect(Frame.of(pixels)).hands
    feature = Silhouette(name="silhouette-v1")
    alone = feature.extract(Frame.of(pixels), hands)
    assert (alone.shape, set(alone.ravel())) == ((28, 28, 1), {0, 255})
    # Two fingers cross a row near the top, and one palm a row near the bottom.
    assert [np.count_nonzero(np.diff(alone[row, :, 0])) for row in (7, 22)] == [4, 2]

    left, top = round(hands[0].box[0] * 640) - 60, round(hands[0].box[1] * 480) - 30
    pixels[top : top + 30, left : left + 30] = (224, 168, 138)
    assert (feature.extract(Frame.of(pixels), hands) == alone).all()


def test_the_filter_weighs_by_inverse_distance():
    pixels = np.zeros((32, 32, 3), np.uint8)
    pixels[16:18, 16:18] = 255
    hand = Hand(np.linspace((0, 0, 0), (1, 1, 0), 21), 1, True)
    crop = HandsCrop(name="hands-crop-v1", size=16, margin=1, smoothing=3).extract(Frame.of(pixels), [hand])
    assert crop[7:10, 7:10, 0].tolist() == [[20, 29, 20], [29, 58, 29], [20, 29, 20]]


def test_the_margin_loss_lengthens_only_the_right_capsule():
    torch.manual_seed(0)
    capsules, pictures, targets = Capsules(3), torch.rand(3, 48, 48, 3) * 255, torch.arange(3)
    optimiser = torch.optim.Adam(capsules.parameters(), 3e-3)
    for _ in range(30):
        lengths = capsules(pictures).norm(dim=2)
        optimiser.zero_grad()
        capsules.loss(targets).backward()
        optimiser.step()
    assert lengths.detach().round().tolist() == torch.eye(3).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_atoms_find_a_minimum_that_as_many_guesses_do_not(seed):
    def cost(place):
        return float(np.square(place - 0.3).sum())

    *_, best = minimise(cost, 4, 20, 100, np.random.default_rng(seed))
    assert cost(best) < min(map(cost, np.random.default_rng(seed).random((2000, 4)))) / 10
