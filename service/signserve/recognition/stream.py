"""One live video: a result for each frame, and the text so far."""

from typing import Literal

from pydantic import Field

from signserve.errors import InvalidRequestError
from signserve.media.frame import Picture, thumbnail
from signserve.recognition.decision import most_prominent_first
from signserve.recognition.model import Model, Reading
from signserve.recognition.pipeline import Pipeline, Still, check_options
from signserve.recognition.reporting import result_fields
from signserve.recognition.result import Media, Options, Result, Segment, is_none
from signserve.recognition.spelling import Speller
from signserve.recognition.spotting import Spotter
from signserve.recognition.steadying import FrameReader
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.transcript import Sign


class StreamResult(Result):
    type: Literal["result"] = "result"
    frame: int | None = Field(description="Counts every frame received, from 0. Null for a flush before the first.")
    time_s: float
    segment: Segment | None = Field(None, exclude_if=is_none)


class Stream:
    """One thread at a time may call it."""

    def __init__(self, pipeline: Pipeline, model: Model, options: Options) -> None:
        check_options(model, options)
        self._pipeline = pipeline
        self._model = model
        self._options = options
        self._frame: int | None = None
        self.reset()

    def reset(self) -> None:
        model = self._model
        self._watcher = self._pipeline.watcher()
        self._reader = FrameReader(model)
        self._transcript = Spotter(model) if model.manifest.kind == "clip" else Speller(model.signs)
        self._reading = Reading(Picture(0, 0), [], None)
        self._time_s = 0.0
        self._arrived_s: float | None = None

    def read(self, still: Still, frame: int, time_s: float | None, arrived_s: float, watch: Stopwatch) -> StreamResult:
        """Without a `time_s`, time runs on by the clock of `arrived_s`."""
        if time_s is None:
            now = self._time_s + (0 if self._arrived_s is None else arrived_s - self._arrived_s)
        elif (now := time_s) < self._time_s:
            raise InvalidRequestError(
                f'`time_s` went back from {self._time_s:g} to {now:g}. Send {{"type": "reset"}} to start again.'
            )
        picture, hands = self._pipeline.find_hands(
            still, self._options.rotate, lambda decoded: self._watcher.follow(decoded, now), watch
        )
        # A model that needs pixels refuses landmarks here, before anything is remembered.
        self._model.calibration_for(picture)
        self._frame, self._time_s, self._arrived_s = frame, now, arrived_s
        if isinstance(self._transcript, Speller):
            self._reading = self._reader.read(picture, hands)
            sign = self._transcript.add(now, self._reading._replace(picture=thumbnail(picture, 0)))
        else:
            self._reading = Reading(picture, most_prominent_first(picture, hands), None)
            sign = self._transcript.add(self._watcher.moment(picture, hands, now))
        return self._result(sign, watch)

    def flush(self, watch: Stopwatch) -> StreamResult:
        return self._result(self._transcript.flush(), watch)

    def _result(self, sign: Sign | None, watch: Stopwatch) -> StreamResult:
        watch.lap("classify")
        reading = self._reading
        if sign and isinstance(self._transcript, Spotter):
            reading = reading._replace(verdict=sign.verdict)
            sign = sign if sign.verdict.sure else None
        return StreamResult(
            **result_fields(self._model, reading, Media.of(reading.picture), self._options, watch),
            frame=self._frame,
            time_s=round(self._time_s, 6),
            text=self._transcript.text,
            segment=sign and self._transcript.segment(sign),
        )
