"""`format-1` holds a store written by commit bf911fb, the first with that format, and what that commit answered."""

import json
from pathlib import Path

import pytest

from tests.support.processes import ROOT, serving

FOLDER = Path(__file__).with_name("format-1")


def test_the_first_store_still_gives_its_probabilities(server):
    recorded = json.loads((FOLDER / "recorded.json").read_text())
    # Shortcuts place a picture's landmarks a little differently from MediaPipe, which that commit followed.
    with serving("--model-store", FOLDER / "store", "--models", "drawn", "--no-shortcuts") as client:
        answers = {
            "landmarks": client.post("/v1/predict", json=recorded["body"]),
            "picture": client.post("/v1/predict", content=(ROOT / "examples/L.jpg").read_bytes()),
        }
    # Relative, so that the unlikely labels count too. Some processors find a hand in 16-bit arithmetic.
    for (kind, answer), tolerance in zip(answers.items(), (1e-3, 0.3), strict=True):
        probabilities = {each["label"]: each["probability"] for each in answer.json()["predictions"]}
        assert probabilities == pytest.approx(recorded[kind], rel=tolerance, abs=2e-6)
