"""Reads a whole clip: as one sign with a clip model, as fingerspelling with an image model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from signserve.hands import HandTracker
from signserve.hands.tracking.sequence import SequenceBuffer, TrackedFrame, signing_part
from signserve.media.clip import Clip
from signserve.media.frame import thumbnail
from signserve.media.memory import VIDEO_BUDGET
from signserve.recognition.decision import Decision
from signserve.recognition.model import Classification, Model
from signserve.recognition.result import Segment
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.video.smoothing import SmoothedClassifier
from signserve.recognition.video.spelling import Speller
from signserve.recognition.video.transcript import Sign

# A GIF or a screen recording may show a whole letter as one long frame.
_REPEAT_EVERY_S = 0.1
# Below either, the result gets the hint `few_frames_with_hands`.
_MIN_FRAMES_WITH_HANDS, _MIN_SHARE_WITH_HANDS = 4, 0.5
# Every letter keeps a picture for its hints, and a long clip has many letters.
_KEPT_SIDE = 64


class ClipClassification(NamedTuple):
    """What a model made of a clip, and how many frames it read. Only fingerspelling has a text."""

    classification: Classification
    frames: int
    few_hands: bool
    text: str | None = None
    segments: list[Segment] | None = None


def classify_clip(
    model: Model, clip: Clip, rotate: int, tracker: HandTracker, stopwatch: Stopwatch
) -> ClipClassification:
    """Decode a clip, track its hands and classify them, one frame at a time."""
    seen: list[bool] = []

    def tracked_frames() -> Iterator[TrackedFrame]:
        for time_s, frame in clip.frames(model.manifest.frame_rate):
            frame = frame.rotated(rotate)
            stopwatch.lap("decode")
            tracked = tracker.track(frame, time_s)
            stopwatch.lap("detect")
            seen.append(bool(tracked.hands))
            yield tracked
            stopwatch.lap("classify")
        stopwatch.lap("decode")

    stopwatch.lap("decode")
    with VIDEO_BUDGET.reserve(clip.decoder_bytes):
        stopwatch.lap("queue")
        if model.manifest.kind == "clip":
            classification, text, segments = _sign(model, tracked_frames()), None, None
        else:
            classification, text, segments = _spelling(model, tracked_frames(), clip.duration_s)
    stopwatch.lap("classify")
    while_signing = np.trim_zeros(seen)
    # Between words there are meant to be no hands.
    few = sum(seen) < max(_MIN_FRAMES_WITH_HANDS, 0 if text else _MIN_SHARE_WITH_HANDS * len(while_signing))
    return ClipClassification(classification, len(seen), bool(classification.hands) and few, text, segments)


def _sign(model: Model, frames: Iterator[TrackedFrame]) -> Classification:
    buffer = SequenceBuffer(model.manifest.picture_side)
    for tracked in frames:
        buffer.add(tracked)
    sequence = signing_part(buffer.frames)
    return model.classify_sequence(sequence) if sequence else Classification(tracked.picture, [], None, tracked.time_s)


def _spelling(
    model: Model, frames: Iterator[TrackedFrame], duration_s: float
) -> tuple[Classification, str, list[Segment]]:
    classifier, speller = SmoothedClassifier(model), Speller(model.signs)
    letters: list[Sign] = []
    likeliest: Classification | None = None
    shown: Classification | None = None

    def show_until(end_s: float) -> None:
        if shown:
            start_s = shown.time_s
            for time_s in np.arange(start_s, max(end_s - _REPEAT_EVERY_S / 2, start_s + 1e-6), _REPEAT_EVERY_S):
                if letter := speller.add(float(time_s), shown):
                    letters.append(letter)

    for tracked in frames:
        show_until(tracked.time_s)
        classification = classifier.classify(tracked.picture, tracked.hands)
        shown = classification._replace(picture=thumbnail(tracked.picture, _KEPT_SIDE), time_s=tracked.time_s)
        likeliest = max(likeliest or shown, shown, key=_likelihood)
    show_until(duration_s)
    speller.advance(max(duration_s, tracked.time_s))

    assert likeliest
    if letters:
        longest = max(letters, key=lambda letter: round(letter.end_s - letter.start_s, 3))
        answer = longest.classification._replace(decision=longest.decision)
    else:
        answer = likeliest._replace(decision=likeliest.decision and Decision.unsure(likeliest.decision.probabilities))
    return answer, speller.text, [speller.segment(letter) for letter in letters]


def _likelihood(classification: Classification) -> float:
    return float(classification.decision.probabilities.max()) if classification.decision else -1
