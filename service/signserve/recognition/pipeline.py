"""The one path from a picture or clip to a result: media, hands, features, networks, decision."""

from collections.abc import Callable

from signserve.errors import InvalidRequestError
from signserve.hands import Detector, Hand
from signserve.hands.watcher import Watcher
from signserve.media.ahead import Forerunner
from signserve.media.clip import Clip, FrameList, open_frame_list
from signserve.media.frame import Frame, Picture
from signserve.media.image import decode_still, is_clip_file
from signserve.recognition.client_hands import ClientHands
from signserve.recognition.clips import read_clip
from signserve.recognition.model import Model
from signserve.recognition.reporting import result_fields
from signserve.recognition.result import Media, Options, Result
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import Array, Runtime
from signserve.settings import Settings
from signserve.store.manifest import Kind

type Still = bytes | Array | ClientHands
type Source = Still | FrameList


def kind_of(source: Source) -> Kind:
    is_clip = isinstance(source, FrameList) or (isinstance(source, bytes) and is_clip_file(source))
    return "clip" if is_clip else "image"


class Pipeline:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.settings = settings
        self.runtime = runtime
        self.detector = Detector(runtime, settings.cache_dir, glance_first=settings.shortcuts)
        self._forerunner = Forerunner(runtime.concurrency // 2)

    def predict(self, model: Model, source: Source, options: Options, watch: Stopwatch) -> Result:
        check_options(model, options)
        if isinstance(source, bytes | FrameList) and kind_of(source) == "clip":
            with self._forerunner.helping(self.open_clip(source, options.fps)) as clip:
                return self._predict_clip(model, clip, options, watch)
        assert not isinstance(source, FrameList)
        if model.manifest.kind == "clip":
            raise InvalidRequestError(
                f"{model.identity.name} reads movement, and this is one still. Send a clip or a list of frames."
            )
        picture, hands = self.find_hands(source, options.rotate, self.detector.detect, watch)
        reading = model.read(picture, hands)
        watch.lap("classify")
        return Result(**result_fields(model, reading, Media.of(picture), options, watch))

    def open_clip(self, source: bytes | FrameList, fps: float = Options().fps) -> Clip:
        if isinstance(source, FrameList):
            return open_frame_list(source, fps, self.settings)
        # FFmpeg's libraries take time and memory that a program with only stills need not spend.
        from signserve.media.video import open_video

        return open_video(source, self.settings)

    def watcher(self) -> Watcher:
        return Watcher(self.detector)

    def find_hands(
        self, still: Still, rotate: int, detect: Callable[[Frame], list[Hand]], watch: Stopwatch
    ) -> tuple[Picture, list[Hand]]:
        if isinstance(still, ClientHands):
            found = still.upright(rotate)
            watch.lap("decode")
            return found
        frame = decode_still(still, self.settings.max_pixels).rotated(rotate)
        watch.lap("decode")
        hands = detect(frame)
        watch.lap("detect")
        return frame, hands

    def _predict_clip(self, model: Model, clip: Clip, options: Options, watch: Stopwatch) -> Result:
        reading, frames, few_hands, text, segments = read_clip(model, clip, options.rotate, self.watcher(), watch)
        media = Media(
            kind="clip",
            width=reading.picture.width,
            height=reading.picture.height,
            duration_s=round(clip.duration_s, 3),
            frames=frames,
            time_s=round(reading.time_s, 3),
        )
        result = Result(**result_fields(model, reading, media, options, watch), text=text, segments=segments)
        if few_hands:
            result.hints.append("few_frames_with_hands")
        return result


def check_options(model: Model, options: Options) -> None:
    if options.expect is not None and options.expect not in model.signs:
        raise InvalidRequestError(
            f"expect: {model.identity.name} has no label {options.expect[:80]!r}. "
            f"Its labels are: {', '.join(model.signs)}."
        )
