import numpy as np
import pytest
import torch
from PIL import Image

from signserve.hands.detection.weights import hand_weights
from signserve.media.frame import Frame
from signserve.networks.mediapipe.hand_landmarks import landmark_network, landmark_network_in_int8
from tests.support.drawing import draw_hand, joints


def test_landmarks_fall_on_the_drawn_joints(recognizer):
    found = np.array(recognizer.predict(np.asarray(draw_hand("open")), landmarks=True).hands[0].landmarks)
    drawn = joints("open")[:, :2] * (144, -144) + (320, 384)
    assert np.linalg.norm(found[:, :2] * (640, 480) - drawn, axis=1).mean() < 15


def lit(*gains):
    return Image.fromarray((np.asarray(draw_hand("L")) * gains).clip(0, 255).astype(np.uint8))


# Each with the hints that it should get.
HARD_PICTURES = {
    "tight": (lambda: draw_hand("L", (200, 200), (0.33, 0.98), 0.48), []),
    "grey thumbnail": (lambda: draw_hand("L", (64, 64), (0.4, 0.9), 0.42, wall=(235, 235, 235)).convert("L"), []),
    "smaller grey thumbnail": (
        lambda: draw_hand("L", (48, 48), (0.4, 0.9), 0.42, wall=(235, 235, 235)).convert("L"),
        ["hand_too_small"],
    ),
    "dark": (lambda: lit(0.14, 0.14, 0.14), ["too_dark"]),
    "dark skin before a window": (lambda: draw_hand("L", skin=(45, 30, 25), wall=(250, 250, 255)), []),
    "red and blue swapped": (lambda: Image.fromarray(np.asarray(draw_hand("L"))[..., ::-1]), []),
    "blue light": (lambda: lit(0.25, 0.35, 1.2), []),
    "red light": (lambda: lit(1.2, 0.35, 0.25), []),
    "green light": (lambda: lit(0.25, 1.2, 0.35), []),
    "blue glove": (lambda: draw_hand("L", skin=(70, 130, 230), wall=(200, 190, 170)), []),
    "dithered": (lambda: draw_hand("L").convert("L").convert("RGB").convert("P"), []),
    "far": (lambda: draw_hand("L", (1280, 720), (0.7, 0.9), 0.055), ["hand_too_small"]),
    "7% of 1080p": (lambda: draw_hand("L", (1920, 1080), (0.7, 0.6), 0.037), ["hand_too_small"]),
    "far, upright": (lambda: draw_hand("L", (1080, 1920), (0.3, 0.3), 0.025), ["hand_too_small"]),
}


@pytest.mark.parametrize("name", HARD_PICTURES)
def test_hard_pictures_are_read(recognizer, name):
    draw, hints = HARD_PICTURES[name]
    result = recognizer.predict(draw())
    assert (result.predictions[0].label, result.hints, len(result.hands)) == ("L", hints, 1)


@pytest.mark.parametrize(("level", "hints"), [(10, ["too_dark"]), (128, []), (250, ["too_bright"])])
def test_with_no_hand_the_hints_name_the_light(recognizer, level, hints):
    result = recognizer.predict(np.full((480, 640, 3), level, np.uint8))
    assert (result.status, result.hints) == ("no_hand", hints)


@pytest.mark.parametrize("pose", ["open", "L", "V"])
def test_eight_bits_move_the_landmarks_little(cache_dir, pose):
    weights, crop = hand_weights(cache_dir).landmark, np.array(draw_hand(pose, (224, 224), (0.5, 0.85), 0.33))
    exact, rounded = (
        build(weights)(torch.from_numpy(crop)[None]) for build in (landmark_network, landmark_network_in_int8)
    )
    assert min(exact[1], rounded[1]) > 0.9
    joints, moved = exact[0].view(21, 3)[:, :2], (rounded[0] - exact[0]).view(21, 3)[:, :2]
    assert 0 < moved.norm(dim=1).mean() < 0.01 * (joints.amax(0) - joints.amin(0)).max()


@pytest.mark.parametrize(
    ("place", "hints"), [({}, []), ({"palm": 0.04}, ["hand_too_small"]), ({"wrist": (0.5, 0.35)}, ["hand_cut_off"])]
)
def test_a_hand_that_is_seen_but_not_read_gets_its_hint(recognizer, monkeypatch, place, hints):
    nothing = [np.zeros(size, np.float32) for size in (63, 1, 1)]
    monkeypatch.setattr(recognizer.pipeline.detector, "_landmarks", lambda crop: nothing)
    result = recognizer.predict(draw_hand("open", **place))
    assert (result.status, result.hints) == ("no_hand", hints)


def test_fingers_out_of_view_give_a_hint(recognizer):
    result = recognizer.predict(np.asarray(draw_hand("open", wrist=(0.5, 0.5))))
    assert result.hints == ["hand_cut_off"]
    assert result.hands[0].box[1] == 0


@pytest.mark.parametrize(("signing_x", "other_x"), [(0.25, 0.72), (0.72, 0.25)])
@pytest.mark.parametrize(("other", "other_y"), [("open", 0.62), ("V", 0.87)], ids=["no sign", "held lower"])
def test_of_two_hands_the_signing_one_is_read(recognizer, signing_x, other_x, other, other_y):
    background = draw_hand(other, wrist=(other_x, other_y), palm=0.24)
    result = recognizer.predict(np.asarray(draw_hand("L", wrist=(signing_x, 0.65), palm=0.22, wall=background)))
    assert (result.label, len(result.hands)) == ("L", 2)
    assert result.hands[0].box[0] < signing_x < result.hands[0].box[2]


@pytest.mark.parametrize(("other", "hints"), [("V", ["several_signs"]), ("L", []), ("open", [])])
def test_the_nearer_hand_is_read_and_not_a_bystanders_higher_one(recognizer, other, hints):
    bystander = draw_hand(other, wrist=(0.78, 0.3), palm=0.13)
    result = recognizer.predict(draw_hand("L", wrist=(0.3, 0.95), palm=0.26, wall=bystander), landmarks=True)
    hands = [{"landmarks": hand.landmarks} for hand in reversed(result.hands)]
    for each in (result, recognizer.predict({"hands": hands, "width": 640, "height": 480})):
        assert (each.label, len(each.hands), each.hints) == ("L", 2, hints)
        assert each.hands[0].box[0] < 0.3


def test_a_search_for_both_hands_goes_on_past_the_first(recognizer):
    far = draw_hand("V", (1280, 720), (0.8, 0.5), 0.05)
    frame = Frame.of(np.asarray(draw_hand("L", (1280, 720), (0.3, 0.9), wall=far)))
    assert [len(recognizer.pipeline.detector.detect(frame, wanted).hands) for wanted in (1, 2)] == [1, 2]
