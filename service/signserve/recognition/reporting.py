"""From a reading to the result that callers get."""

from typing import Any

from signserve.hands import Hand
from signserve.recognition.hints import hints_for
from signserve.recognition.model import Model, Reading
from signserve.recognition.result import Expected, Media, Options, Status
from signserve.recognition.stopwatch import Stopwatch


def result_fields(model: Model, reading: Reading, media: Media, options: Options, watch: Stopwatch) -> dict[str, Any]:
    """Plain values where it can: building the result checks them all in one call."""
    picture, hands, verdict, _ = reading
    ranked = model.ranking(verdict) if verdict else []
    status: Status = "ok" if verdict and verdict.sure else "uncertain" if verdict or hands else "no_hand"
    return {
        "model": model.identity,
        "status": status,
        "label": ranked[0][0] if status == "ok" else None,
        "predictions": [{"label": label, "probability": round(share, 6)} for label, share in ranked[: options.top_k]],
        "expected": None if options.expect is None else _expected(options.expect, ranked),
        "hands": [_found(hand, options) for hand in hands],
        "hints": hints_for(picture, hands[0] if hands else None),
        "media": media,
        "latency_ms": watch.latency(),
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
