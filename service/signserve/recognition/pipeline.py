"""The pipeline that turns a picture or a clip into a result: media, hands, features, networks, decision."""

from signserve.errors import MAX_QUOTED_LENGTH, InvalidRequestError
from signserve.hands import Detector, HandTracker
from signserve.media.clip import Clip, FrameList, open_frame_list
from signserve.media.decode_ahead import DecodeAhead
from signserve.media.frame import Frame
from signserve.media.image import is_clip_file
from signserve.recognition.hints import framing_hints
from signserve.recognition.model import Model
from signserve.recognition.reporting import result_fields
from signserve.recognition.result import DEFAULT_OPTIONS, Media, Options, Result
from signserve.recognition.sources import Source, Still, decode
from signserve.recognition.stopwatch import Stopwatch
from signserve.recognition.video.clips import classify_clip
from signserve.recognition.video.session import StreamSession
from signserve.runtime import Runtime
from signserve.settings import Settings


class Pipeline:
    """The steps of a prediction, which the server, the library and training all share. Any thread may call it."""

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.settings = settings
        self.runtime = runtime
        self.detector = Detector(runtime, settings.cache_dir, settings.shortcuts)
        self._decode_ahead = DecodeAhead(runtime.concurrency // 2)

    def predict(self, model: Model, source: Source, options: Options, stopwatch: Stopwatch) -> Result:
        """Recognise the sign in one picture, clip or set of landmarks."""
        check_options(model, options)
        if isinstance(source, FrameList) or (isinstance(source, bytes) and is_clip_file(source)):
            with self._decode_ahead.prefetch(self.open_clip(source, options.fps)) as clip:
                return self._predict_clip(model, clip, options, stopwatch)
        return self._predict_still(model, source, options, stopwatch)

    def open_stream(self, model: Model, options: Options) -> StreamSession:
        """Start reading a live video."""
        check_options(model, options)
        return StreamSession(model, options, self.detector, self.settings.max_pixels)

    def open_clip(self, source: bytes | FrameList, fps: float = DEFAULT_OPTIONS.fps) -> Clip:
        """Check a clip against the limits, and return it undecoded. `fps` is for a list without a rate of its own."""
        if isinstance(source, FrameList):
            return open_frame_list(source, fps, self.settings)
        # FFmpeg's libraries take time and memory that a program with only stills need not spend.
        from signserve.media.video import open_video

        return open_video(source, self.settings)

    def _predict_still(self, model: Model, still: Still, options: Options, stopwatch: Stopwatch) -> Result:
        if model.manifest.kind == "clip":
            raise InvalidRequestError(
                f"{model.identity.name} reads movement, and this is one still. Send a clip or a list of frames."
            )
        picture, hands = decode(still, options.rotate, self.settings.max_pixels)
        stopwatch.lap("decode")
        unread = None
        if isinstance(picture, Frame):
            hands, unread = self.detector.detect(picture, model.manifest.hands_read)
            stopwatch.lap("detect")
        classification = model.classify(picture, hands)
        if unread:
            classification = classification._replace(hints=tuple(framing_hints(picture, unread)))
        stopwatch.lap("classify")
        return Result(**result_fields(model, classification, Media.of(picture), options, stopwatch))

    def _predict_clip(self, model: Model, clip: Clip, options: Options, stopwatch: Stopwatch) -> Result:
        classification, frames, few_hands, text, segments = classify_clip(
            model, clip, options.rotate, HandTracker(self.detector), stopwatch
        )
        media = Media(
            kind="clip",
            width=classification.picture.width,
            height=classification.picture.height,
            duration_s=round(clip.duration_s, 3),
            frames=frames,
            time_s=round(classification.time_s, 3),
        )
        result = Result(**result_fields(model, classification, media, options, stopwatch), text=text, segments=segments)
        if few_hands:
            result.hints.append("few_frames_with_hands")
        return result


def check_options(model: Model, options: Options) -> None:
    """Raise if the options ask for a label that the model lacks."""
    if options.expect is not None and options.expect not in model.signs:
        raise InvalidRequestError(
            f"expect: {model.identity.name} has no label {options.expect[:MAX_QUOTED_LENGTH]!r}. "
            f"Its labels are: {', '.join(model.signs)}."
        )
