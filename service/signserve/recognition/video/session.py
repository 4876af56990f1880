"""The state of one live video, which gives a result for each frame and the text so far."""

from signserve.errors import InvalidRequestError
from signserve.hands import Detector, HandTracker
from signserve.media.clip import FrameList
from signserve.media.frame import Frame, Picture, thumbnail
from signserve.recognition.decision import most_prominent_first
from signserve.recognition.model import Classification, Model
from signserve.recognition.reporting import result_fields
from signserve.recognition.result import Media, Options, StreamResult
from signserve.recognition.sources import Source, decode
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.video.segmenting import SignSegmenter
from signserve.recognition.video.smoothing import SmoothedClassifier
from signserve.recognition.video.spelling import Speller
from signserve.recognition.video.transcript import Sign


class StreamSession:
    """Reads a live video: as fingerspelling with an image model, or as whole signs with a clip model.

    One thread at a time may call it.
    """

    def __init__(self, model: Model, options: Options, detector: Detector, max_pixels: int) -> None:
        self._detector = detector
        self._max_pixels = max_pixels
        self._model = model
        self._options = options
        self._frame: int | None = None
        self.reset()

    @property
    def text(self) -> str:
        """What has been spelled or signed so far."""
        return self._transcript.text

    def reset(self) -> None:
        """Forget the hands, the text and the time."""
        model = self._model
        self._tracker = HandTracker(self._detector)
        self._classifier = SmoothedClassifier(model)
        self._transcript = SignSegmenter(model) if model.manifest.kind == "clip" else Speller(model.signs)
        self._latest = Classification(Picture(0, 0), [], None)
        self._time_s = 0.0
        self._arrived_s: float | None = None

    def read(
        self, still: Source, frame: int, time_s: float | None, arrived_s: float, stopwatch: Stopwatch
    ) -> StreamResult:
        """Read the frame numbered `frame`. Without a `time_s`, time advances by as much as `arrived_s` has."""
        if isinstance(still, FrameList):
            raise InvalidRequestError("A stream takes one frame at a time.")
        if time_s is None:
            time_s = self._time_s + (0 if self._arrived_s is None else arrived_s - self._arrived_s)
        elif time_s < self._time_s:
            raise InvalidRequestError(
                f"`time_s` went back from {self._time_s:g} to {time_s:g}. To start again, `reset` the stream."
            )
        picture, hands = decode(still, self._options.rotate, self._max_pixels)
        stopwatch.lap("decode")
        # A model that needs pixels refuses landmarks here, before anything is remembered.
        self._model.calibration_for(picture)
        self._frame, self._time_s, self._arrived_s = frame, time_s, arrived_s
        if isinstance(picture, Frame):
            tracked = self._tracker.track(picture, time_s)
            stopwatch.lap("detect")
        else:
            tracked = self._tracker.match(picture, hands, time_s)
        if isinstance(self._transcript, Speller):
            self._latest = self._classifier.classify(picture, tracked.hands)
            sign = self._transcript.add(time_s, self._latest._replace(picture=thumbnail(picture, 0)))
        else:
            self._latest = Classification(picture, most_prominent_first(picture, tracked.hands), None)
            sign = self._transcript.add(tracked)
        return self._result(sign, stopwatch)

    def flush(self) -> StreamResult:
        """End the sign in progress, and return the last frame's result with it."""
        stopwatch = Stopwatch()
        return self._result(self._transcript.flush(), stopwatch)

    def _result(self, sign: Sign | None, stopwatch: Stopwatch) -> StreamResult:
        stopwatch.lap("classify")
        latest = self._latest
        if sign and isinstance(self._transcript, SignSegmenter):
            latest = latest._replace(decision=sign.decision)
            sign = sign if sign.decision.sure else None
        return StreamResult(
            **result_fields(self._model, latest, Media.of(latest.picture), self._options, stopwatch),
            frame=self._frame,
            time_s=round(self._time_s, 6),
            text=self.text,
            segment=sign and self._transcript.segment(sign),
        )
