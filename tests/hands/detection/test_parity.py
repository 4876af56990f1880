import numpy as np
import pytest

from benchmarks.parity import compare, mediapipe_hands
from tests.hands.detection.recorded import draw_pictures, recorded_hands


def test_drawn_hands_have_mediapipes_landmarks(exact_recognizer, tmp_path):
    parity = compare(draw_pictures(tmp_path), recorded_hands(), exact_recognizer)
    assert (parity.hands, parity.missed) == (15, 0)
    # Wide enough for a processor that runs the networks in 16 bits. MediaPipe doubts the side of three hands.
    assert all(score < 0.9 for score in parity.disputed_side_scores)
    assert parity.p95 <= 0.01
    assert parity.depth_p95 <= 0.05


@pytest.mark.long
@pytest.mark.usefixtures("mediapipe")
def test_the_recording_is_what_mediapipe_finds(tmp_path):
    for found, recorded in zip(mediapipe_hands(draw_pictures(tmp_path)), recorded_hands(), strict=True):
        assert [hand["is_right"] for hand in found] == [hand["is_right"] for hand in recorded]
        np.testing.assert_allclose(*([hand["landmarks"] for hand in hands] for hands in (found, recorded)), atol=1e-3)


@pytest.mark.long
@pytest.mark.usefixtures("mediapipe")
def test_real_hands_have_mediapipes_landmarks(data, exact_recognizer):
    paths = [path for folder in ("frames", "asl/rehman") for path in (data / folder).rglob("*.jpg")]
    parity = compare(paths, mediapipe_hands(paths), exact_recognizer)
    assert parity.hands > 700
    assert parity.missed == 0
    assert parity.p95 <= 0.01
    assert parity.same_handedness > 0.99
