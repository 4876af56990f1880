import json

import numpy as np
import pytest
from PIL import Image

from signserve import Recognizer
from signserve.networks.classifier import Classifier
from signserve.networks.papers.cbam import Cbam
from signserve.training.recipe import load_recipe
from tests.support.answers import assert_problem
from tests.support.filming import frame, held, jpeg, moving, video
from tests.support.processes import serving, signserve
from tests.support.streaming import next_message, send_frames, streaming
from tests.training.brief import train_briefly
from tests.training.people import PEOPLE

# "up" and "down" differ in nothing but their travel, and "up" and "two" in nothing but their shape.
SIGNS = {"up": ("B", 0.2, -0.15), "down": ("B", -0.15, 0.2), "two": ("V", 0.2, -0.15)}
QUICK = """
extends = "clips"
retakes = 1
label_weights = { none = 2 }
lenders = ["poses"]

[[branches]]
name = "landmarks"
feature = { frames = 10 }
network = { options = { width = 48 } }

[[branches]]
name = "pixels"
feature = { size = 24, frames = 4 }
network = { options = { width = 4 } }

[fitting.landmarks]
steps = 300
batch = 32

[fitting.pixels]
steps = 20

[[borrow]]
source = "poses"
labels = { "*" = "none" }
decoys = 15
in_order = true
landmarks_only = true
"""


def signing(label, x=0.0, seconds=1.0, fps=10, **look):
    pose, start, end = SIGNS[label]
    return moving(pose, (x, start), (x, end), seconds, fps, **look)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, recognizer):
    root = tmp_path_factory.mktemp("clips")
    for person, look in PEOPLE.items():
        for label in SIGNS:
            (root / "signs" / person / label).mkdir(parents=True)
            for x, seconds in ((-0.1, 0.8), (0.1, 1.2)):
                (root / "signs" / person / label / f"{x}.MOV").write_bytes(video(signing(label, x, seconds, **look)))
        (root / "poses" / person / "any").mkdir(parents=True)
        for pose in ("L", "open"):
            (root / "poses" / person / "any" / f"{pose}.jpg").write_bytes(jpeg(frame(pose, **look)))
    (root / "signs/ann/up/cut.mp4").write_bytes(video(signing("up"))[:500])
    (root / "signs/ann/up/still.jpg").write_bytes(jpeg(frame("B")))
    (root / "signs/cy/up/wall.mp4").write_bytes(video(held((None, 1))))
    (root / "recipe.toml").write_text(QUICK)
    return root


@pytest.fixture(scope="module")
def trained(folder):
    return signserve(
        "train", "signs", "poses", "--name", "moves", "--recipe", "recipe.toml", "--hold-out", "cy", cwd=folder
    )


@pytest.fixture(scope="module")
def moves(folder, trained):
    with serving("--models", "moves,asl-alphabet", cwd=folder) as client:
        yield client


def test_from_folders_to_scores(folder, trained):
    assert "cut.mp4" in trained.stderr
    assert "still.jpg" in trained.stderr
    stored = json.loads((folder / "model_store/moves/1/manifest.json").read_text())
    assert (stored["kind"], stored["labels"]) == ("clip", ["down", "two", "up", "none"])
    # Six signs read, and the empty wall counted wrong.
    assert stored["accuracy"]["groups"] == {"cy": {"top1": 0.8571, "samples": 7}}
    score = json.loads(signserve("evaluate", "moves", "signs/cy", "--json", cwd=folder).stdout)
    assert (score["top1"], score["missed_hands"]) == pytest.approx((6 / 7, 1 / 7))


@pytest.mark.parametrize("label", SIGNS)
def test_rate_rest_and_side_do_not_matter(moves, label):
    quick = signing(label, seconds=1, fps=30)
    for clip in (
        video(signing(label, seconds=1.4, fps=5), 5),
        video(held((None, 2), fps=30) + quick[:1] * 45 + quick + quick[-1:] * 45 + held((None, 1), fps=30), 30),
        video([each[:, ::-1] for each in quick], 30),
    ):
        result = moves.post("/v1/predict", content=clip).json()
        assert (result["model"]["name"], result["label"]) == ("moves", label)
        assert "text" not in result


def test_a_pose_that_only_lends_decoys_is_no_sign(moves):
    result = moves.post("/v1/predict", content=video(moving("open", (-0.2, 0), (0.2, 0)))).json()
    assert (result["status"], result["label"]) == ("uncertain", None)


def test_a_still_goes_to_the_image_model_or_is_refused(moves, photo):
    assert moves.post("/v1/predict", content=photo("L")).json()["label"] == "L"
    assert_problem(moves.post("/v1/models/moves/predict", content=photo("L")), 422, "invalid_request", "clip")
    described = moves.get("/v1/models/moves").json()
    assert (described["kind"], described["accepts"]) == ("clip", ["landmarks", "clip"])


def test_a_stream_commits_each_sign_as_it_ends(moves):
    # The hand leaves; then it stays still; then the client says so.
    frames = signing("up") + held((None, 1)) + signing("down") + signing("down")[-1:] * 15
    frames += held((None, 1)) + signing("two")
    with streaming(moves, "moves") as socket:
        results = send_frames(socket, frames)
        socket.send('{"type": "flush"}')
        results.append(next_message(socket))
    commits = [each for each in results if "segment" in each]
    assert [(each["label"], each["segment"]["label"]) for each in commits] == [(each,) * 2 for each in SIGNS]
    assert [each["time_s"] for each in commits] == pytest.approx([1.4, 3.7, 6.4], abs=0.11)
    assert [each["segment"]["start_s"] for each in commits] == pytest.approx([0, 2, 5.5], abs=0.11)
    assert results[-1]["text"] == "up down two"
    assert (results[3]["status"], results[3]["predictions"], len(results[3]["hands"])) == ("uncertain", [], 1)


def test_a_stream_of_landmarks_gives_the_sign(moves, recognizer):
    with streaming(moves, "moves") as socket:
        for number, pixels in enumerate(signing("down")):
            hands = recognizer.predict(pixels, landmarks=True).model_dump()["hands"]
            socket.send(json.dumps({"hands": hands, "width": 480, "height": 360, "time_s": number / 10}))
            next_message(socket)
        socket.send('{"type": "flush"}')
        assert next_message(socket)["text"] == "down"


def test_the_command_line_reads_and_annotates_clips(folder, trained):
    done = signserve("predict", "signs/cy/two/0.1.MOV", "--model", "moves", "--annotate", "drawn", cwd=folder)
    assert ": two " in done.stdout
    assert Image.open(folder / "drawn/0.1.jpg").size == (480, 360)
    (folder / "spelled/V").mkdir(parents=True)
    (folder / "spelled/V/clip.mp4").write_bytes(video(held(("L", 0.4), ("V", 0.8))))
    assert '"LV"' in signserve("predict", "spelled/V/clip.mp4", "--model", "asl-alphabet", cwd=folder).stdout
    assert json.loads(signserve("evaluate", "asl-alphabet", "spelled", "--json", cwd=folder).stdout)["top1"] == 1


@pytest.mark.parametrize(("recipe", "modules"), [("khan-within-blocks", 8), ("khan-before-classifier", 1)])
def test_the_paper_recipes_are_resnet_18(recipe, modules):
    (branch,) = load_recipe(recipe).branches
    network = Classifier([branch.network.model_dump()], 19)
    assert sum(isinstance(layer, Cbam) for layer in network.modules()) == modules
    # Hara et al.'s 3-D ResNet-18 has 33.2 million.
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(33.25e6, rel=0.003)
    assert branch.feature.input.shape == (16, 165, 165, 3)


def test_a_paper_recipe_averages_three_windows_of_a_long_clip(folder, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'extends = "khan-within-blocks"\n[[branches]]\nname = "pixels"\nfeature = { size = 24 }\n'
        "network = { options = { width = 4 } }\n[fitting.pixels]\nbatch = 4\nepochs = 1\n"
    )
    train_briefly(folder / "signs", "khan", tmp_path)
    recognizer = Recognizer("khan", model_store=tmp_path / "model_store")
    windows = []
    run = recognizer.model.runners["pixels"]
    recognizer.model.runners["pixels"] = lambda window: windows.append(window) or run(window)
    for seconds, count in ((2, 1), (6, 3)):
        windows.clear()
        result = recognizer.predict(video(signing("up", seconds=seconds)))
        assert len({window.tobytes() for window in windows}) == count
        assert sum(each.probability for each in result.predictions) == pytest.approx(1, abs=1e-4)


@pytest.mark.long
def test_clips_get_their_default_recipe(folder, tmp_path):
    signserve("train", folder / "signs", "--name", "plain", "--hold-out", "cy", cwd=tmp_path)
    recognizer = Recognizer("plain", model_store=tmp_path / "model_store")
    assert [recognizer.predict(np.array(signing(label))).label for label in SIGNS] == list(SIGNS)
