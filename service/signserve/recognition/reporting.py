"""Turns a classification into the result that callers get."""

from typing import Any

from signserve.hands import Hand
from signserve.recognition.hints import hints_for
from signserve.recognition.model import Classification, Model
from signserve.recognition.result import Expected, Media, Options, Status
from signserve.recognition.stopwatch import Stopwatch


def result_fields(
    model: Model, classification: Classification, media: Media, options: Options, stopwatch: Stopwatch
) -> dict[str, Any]:
    """Return the fields that every result has, mostly as plain values, which Pydantic validates in one call."""
    picture, hands, decision, _, hints = classification
    ranked = model.ranking(decision) if decision else []
    status: Status = "ok" if decision and decision.sure else "uncertain" if decision or hands else "no_hand"
    return {
        "model": model.identity,
        "status": status,
        "label": ranked[0][0] if status == "ok" else None,
        "predictions": [{"label": label, "probability": round(share, 6)} for label, share in ranked[: options.top_k]],
        "expected": None if options.expect is None else _expected(options.expect, ranked),
        "hands": [_found(hand, options) for hand in hands],
        "hints": [*hints_for(picture, hands[0] if hands else None), *hints],
        "media": media,
        "latency_ms": stopwatch.latency(),
    }


def _expected(expected: str, ranked: list[tuple[str, float]]) -> Expected:
    for rank, (label, probability) in enumerate(ranked, start=1):
        if label == expected:
            return Expected(label=label, probability=round(probability, 6), rank=rank)
    return Expected(label=expected, probability=0, rank=None)


def _found(hand: Hand, options: Options) -> dict[str, Any]:
    side = "right" if hand.is_right != options.mirrored else "left"
    return {
        "box": [round(min(max(edge, 0), 1), 5) for edge in hand.box],
        "handedness": None if hand.is_right is None else side,
        "score": round(hand.score, 4),
        "landmarks": hand.landmarks.astype(float).round(6).tolist() if options.landmarks else None,
    }
