"""Reads a whole clip: as one sign with a clip model, as fingerspelling with an image model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from signserve.hands.take import Moment, Recorder, signing_part
from signserve.hands.watcher import Watcher
from signserve.media.clip import Clip
from signserve.media.frame import thumbnail
from signserve.recognition.decision import Verdict
from signserve.recognition.model import Model, Reading
from signserve.recognition.result import Segment
from signserve.recognition.spelling import Speller
from signserve.recognition.steadying import FrameReader
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.transcript import Sign

# A GIF or a screen recording may show a whole letter as one long frame.
_REPEAT_EVERY_S = 0.1
_FEWEST_FRAMES, _LEAST_SHARE = 4, 0.5


class ClipReading(NamedTuple):
    reading: Reading
    frames: int
    few_hands: bool
    text: str | None = None
    segments: list[Segment] | None = None


def read_clip(model: Model, clip: Clip, rotate: int, watcher: Watcher, watch: Stopwatch) -> ClipReading:
    seen: list[bool] = []

    def moments() -> Iterator[Moment]:
        for time_s, frame in clip.frames(model.manifest.frame_rate):
            frame = frame.rotated(rotate)
            watch.lap("decode")
            moment = watcher.see(frame, time_s)
            watch.lap("detect")
            seen.append(bool(moment.hands))
            yield moment
            watch.lap("classify")
        watch.lap("decode")

    if model.manifest.kind == "clip":
        reading, text, segments = _sign(model, moments()), None, None
    else:
        reading, text, segments = _spelling(model, moments(), clip.duration_s)
    watch.lap("classify")
    while_signing = np.trim_zeros(seen)
    # Between words there are meant to be no hands.
    few = sum(seen) < max(_FEWEST_FRAMES, 0 if text else _LEAST_SHARE * len(while_signing))
    return ClipReading(reading, len(seen), bool(reading.hands) and few, text, segments)


def _sign(model: Model, moments: Iterator[Moment]) -> Reading:
    recorder = Recorder(model.manifest.picture_side)
    for moment in moments:
        recorder.add(moment)
    take = signing_part(recorder.moments)
    return model.read_take(take) if take else Reading(moment.picture, [], None, moment.time_s)


def _spelling(model: Model, moments: Iterator[Moment], duration_s: float) -> tuple[Reading, str, list[Segment]]:
    reader, speller = FrameReader(model), Speller(model.signs)
    letters: list[Sign] = []
    likeliest: Reading | None = None
    shown: Reading | None = None

    def show_until(end_s: float) -> None:
        if shown:
            start_s = shown.time_s
            for time_s in np.arange(start_s, max(end_s - _REPEAT_EVERY_S / 2, start_s + 1e-6), _REPEAT_EVERY_S):
                if letter := speller.add(float(time_s), shown):
                    letters.append(letter)

    for moment in moments:
        show_until(moment.time_s)
        reading = reader.read(moment.picture, moment.hands)
        # Every letter keeps a reading, and a long clip has many.
        shown = reading._replace(picture=thumbnail(moment.picture, 64), time_s=moment.time_s)
        likeliest = max(likeliest or shown, shown, key=_likelihood)
    show_until(duration_s)
    speller.advance(max(duration_s, moment.time_s))

    assert likeliest
    if letters:
        longest = max(letters, key=lambda letter: round(letter.end_s - letter.start_s, 3))
        answer = longest.reading._replace(verdict=longest.verdict)
    else:
        answer = likeliest._replace(verdict=likeliest.verdict and Verdict.unsure(likeliest.verdict.probabilities))
    return answer, speller.text, [speller.segment(letter) for letter in letters]


def _likelihood(reading: Reading) -> float:
    return float(reading.verdict.probabilities.max()) if reading.verdict else -1
