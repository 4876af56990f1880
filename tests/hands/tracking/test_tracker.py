import numpy as np
import pytest

from signserve.hands import HandTracker
from signserve.hands.tracking.sequence import SequenceBuffer, signing_part
from signserve.media.frame import Frame
from signserve.recognition.pipeline import Pipeline
from signserve.runtime import open_runtime
from signserve.settings import Settings
from tests.support.drawing import WALL, draw_hand
from tests.support.filming import frame, held, moving


@pytest.fixture(scope="module")
def track(cache_dir):
    """Tracks frames at 10 a second. `track.runs` has an entry for each run of a network."""

    def track(frames):
        track.runs.clear()
        tracker = HandTracker(pipeline.detector)
        return [tracker.track(Frame.of(pixels), number / 10) for number, pixels in enumerate(frames)]

    track.runs = []
    pipeline = Pipeline(Settings(), open_runtime("cpu", cache_dir, track.runs.append))
    return track


def two_hands(right, left):
    """A right B and a left V, with their wrists at these places. None is out of view."""
    picture = np.full((480, 640, 3), WALL, np.uint8)
    if left:
        picture = np.asarray(draw_hand("V", wrist=(1 - left[0], left[1]), palm=0.14))[:, ::-1]
    return np.asarray(draw_hand("B", wrist=right, palm=0.14, wall=picture)) if right else picture.copy()


def sides(frames):
    return [{hand.is_right for tracked in frames if (hand := tracked.pair[slot])} for slot in (0, 1)]


def test_hands_keep_their_places_as_they_pass_each_other(track):
    frames = track([two_hands((x, 0.95), (1 - x, 0.36)) for x in np.linspace(0.25, 0.75, 11)])
    assert sum(len(tracked.hands) == 2 for tracked in frames) >= 9
    assert sides(frames) in ([{True}, {False}], [{False}, {True}])


def test_a_hand_that_comes_back_gets_its_place_back(track):
    right, left = (0.3, 0.7), (0.7, 0.7)
    script = [(right, left), (None, left), (None, None), (right, None), (right, left)]
    frames = track([picture for places in script for picture in [two_hands(*places)] * 5])
    assert [len(tracked.hands) for tracked in frames[4::5]] == [2, 1, 0, 1, 2]
    assert sides(frames) in ([{True}, {False}], [{False}, {True}])


def test_one_hand_does_not_cost_a_search_in_every_frame(track):
    frames = track(moving("B", (-0.1, 0), (0.1, 0), 3))
    assert all(tracked.hands for tracked in frames)
    # One run of the landmark network for each frame, and one of the palm network for every third.
    assert len(track.runs) <= 30 + 11


def test_a_hand_that_jumps_is_found_at_once(track):
    before, after = track([frame("B", -0.25), frame("B", 0.25)])
    assert after.hands[0].box[0] - before.hands[0].box[0] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("resting", [None, "B"])
def test_rest_is_trimmed_and_a_long_one_costs_the_sign_no_frames(track, resting):
    sign = moving("B", (0, 0), (0.3, 0), 0.8) + moving("B", (0.3, 0), (0, 0), 0.8)
    buffer = SequenceBuffer(32)
    for tracked in track(held((resting, 5)) + sign + held((resting, 5))):
        buffer.add(tracked)
    sequence = signing_part(buffer.frames)
    assert len(buffer.frames) <= 64
    assert (sequence[0].time_s, sequence[-1].time_s) == pytest.approx((5, 6.5), abs=0.3)
    assert len(sequence) >= len(sign) - 2
