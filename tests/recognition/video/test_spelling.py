import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signserve import Recognizer
from tests.support.filming import frame, held, moving

BOUNCE = moving("L", (0, 0.03), (0, 0.1), 0.2) + moving("L", (0, 0.1), (0, 0.03), 0.2)


@pytest.mark.parametrize(
    ("frames", "text"),
    [
        (held(("L", 0.5), ("V", 0.2), ("W", 0.1), ("B", 0.5)), "LB"),
        (held(("L", 3)), "L"),
        (held(("L", 0.5), (None, 0.1), ("L", 0.5), ("V", 0.1), ("L", 0.5)), "L"),
        (held(("L", 0.2), (None, 0.1), ("L", 0.2)), "L"),
        (held(("L", 0.5), (None, 0.3), ("L", 0.5)), "LL"),
        (held(("L", 0.5), ("open", 0.4), ("L", 0.5)), "LL"),
        (held(("L", 0.5)) + BOUNCE + held(("L", 0.5)), "LL"),
        (held(("L", 0.5)) + moving("L", (0, 0), (0.2, 0), 0.5) + [frame("L", 0.2)] * 12, "L"),
        (held((None, 1), ("L", 0.5), (None, 2), ("B", 0.5), (None, 1)), "L B"),
        (held(("L", 0.5), ("open", 1.5), ("B", 0.5)), "LB"),
    ],
    ids=[
        "shapes on the way",
        "a long hold",
        "flicker in a hold",
        "flicker before the letter counts",
        "a break",
        "a relaxed hand between",
        "a bounce",
        "moving over",
        "pauses",
        "a pause with the hand up",
    ],
)
def test_spelling(recognizer, frames, text):
    assert recognizer.predict(frames).text == text


def test_the_top_level_is_the_longest_segment(recognizer):
    result = recognizer.predict(held(("L", 0.4), ("B", 0.8), ("V", 0.5)), expect="L")
    assert [(each.label, each.start_s, each.end_s) for each in result.segments] == [
        ("L", 0, 0.4),
        ("B", 0.4, 1.2),
        ("V", 1.2, 1.7),
    ]
    assert (result.label, result.predictions[0].probability) == ("B", result.segments[1].probability)
    assert result.expected.rank > 1
    assert 0.4 <= result.media.time_s < 1.2


def test_a_glimpse_is_not_an_answer(recognizer):
    result = recognizer.predict(held((None, 0.5), ("L", 0.2), (None, 0.5)))
    assert (result.status, result.text, result.segments) == ("uncertain", "", [])
    assert (result.predictions[0].label, result.hints) == ("L", ["few_frames_with_hands"])


@settings(max_examples=10)
@given(st.lists(st.text("BLVW", min_size=1, max_size=3), min_size=1, max_size=2), st.sampled_from([5, 10, 24, 30, 60]))
def test_any_words_at_any_rate(recognizer, words, fps):
    script = []
    for word in words:
        for before, letter in zip(" " + word, word, strict=False):
            script += [(None, 0.4)] * (before == letter) + [(letter, 0.45)]
        script.append((None, 1))
    assert recognizer.predict(np.array(held(*script, fps=fps)), fps=fps).text == " ".join(words)


def test_labels_that_are_words_get_spaces_between_them(store):
    path = store("words", 1) / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["labels"] = [each if each == "none" else f"sign-{each}" for each in manifest["labels"]]
    path.write_text(json.dumps(manifest))
    frames = held(("L", 0.5), ("B", 0.5), (None, 1), ("V", 0.5))
    assert Recognizer("words", model_store=store.path).predict(frames).text == "sign-L sign-B sign-V"
