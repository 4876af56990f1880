"""What both peers run: MediaPipe's own runtime, and the same networks in eager torch.

It has its best settings: one thread, inference mode, channels-last, JPEGs decoded by OpenCV at a reduced size, and
clips on every core. With PEER_SHORTCUTS it runs MediaPipe's lite networks, and skips the CNN as signserve does.
It shares signserve's features and weights, so that the answers can be compared.
"""

import io
import os
import time
from functools import cache

import av
import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks.servers.mediapipe_detector import MediaPipeDetector
from signserve.hands import HandTracker
from signserve.hands.tracking.sequence import signing_part
from signserve.media.clip import Sampler
from signserve.media.formats import VIDEO_FORMATS, file_format
from signserve.media.frame import Frame
from signserve.media.image import WORKING_SIDE
from signserve.recognition.landmarks import LandmarksBody
from signserve.recognition.model import Classification, Model
from signserve.recognition.result import ModelId
from signserve.runtime import Array, ModuleSpec
from signserve.runtime.layout import to_channels_last
from signserve.runtime.resources import usable_cores
from signserve.settings import Settings
from signserve.store.repository import Repository

# Names that ask for MediaPipe with no classifier, and for the usual `cv2.imdecode` of every pixel.
BARE, UNREDUCED = "bare", "unreduced"
SHORTCUTS = "PEER_SHORTCUTS" in os.environ


class EagerRunner:
    engine = "eager"

    def __init__(self, spec: ModuleSpec) -> None:
        self._module = spec.build()
        to_channels_last(self._module)

    @torch.inference_mode()
    def __call__(self, *inputs: Array) -> list[Array]:
        return [self._module(*(torch.from_numpy(item)[None] for item in inputs))[0].numpy()]


class EagerRuntime:
    def load(self, specs: list[ModuleSpec]) -> list[EagerRunner]:
        return [EagerRunner(spec) for spec in specs]


@cache
def eager_model(name: str) -> Model:
    version = Repository(Settings().model_store).models()[name][-1]
    return Model(ModelId(name=version.name, version=version.number), version.read(), EagerRuntime(), SHORTCUTS)


def decoded(picture: bytes, reduced: bool = True) -> Frame:
    with Image.open(io.BytesIO(picture)) as image:
        if image.format == "HEIF":
            return Frame.of(np.asarray(image))
        quarter = reduced and image.format == "JPEG" and max(image.size) >= 4 * WORKING_SIDE
    flags = cv2.IMREAD_COLOR_RGB | (cv2.IMREAD_REDUCED_GRAYSCALE_4 if quarter else 0)
    return Frame.of(cv2.imdecode(np.frombuffer(picture, np.uint8), flags))


def answer(model: Model, classification: Classification) -> dict[str, object]:
    ranked = model.ranking(classification.decision)[:5] if classification.decision else []
    return {"predictions": [{"label": label, "probability": share} for label, share in ranked]}


class StockPipeline:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._detector = MediaPipeDetector(lite=SHORTCUTS)
        # One graph in video mode, since starting one for each clip would cost it more than a frame.
        self.follow = MediaPipeDetector(lite=SHORTCUTS, video=True).detect

    def predict(self, name: str, source: bytes | LandmarksBody) -> dict[str, object]:
        if name == BARE:
            return {"predictions": [], "hands": len(self._detector.detect(decoded(source)))}
        model = eager_model("asl-alphabet" if name == UNREDUCED else name)
        if isinstance(source, LandmarksBody):
            return answer(model, model.classify(*source.upright(0)))
        if file_format(source) in VIDEO_FORMATS:
            return self._predict_clip(model, source)
        frame = decoded(source, reduced=name != UNREDUCED)
        return answer(model, model.classify(frame, self._detector.detect(frame)))

    def _predict_clip(self, model: Model, clip: bytes) -> dict[str, object]:
        started = time.perf_counter()
        wanted = Sampler(model.manifest.frame_rate)
        with av.open(io.BytesIO(clip)) as container:
            if usable_cores() > 1:
                container.streams.video[0].thread_type = "AUTO"
            pictures = (each for each in container.decode(video=0) if wanted(each.time))
            frames = [(each.time, Frame.of(each.to_ndarray(format="rgb24"))) for each in pictures]
        decode_s = time.perf_counter() - started
        tracker = HandTracker(self._detector)
        tracked = [tracker.match(frame, self.follow(frame), at) for at, frame in frames]
        return answer(model, model.classify_sequence(signing_part(tracked))) | {
            "latency_ms": {"decode": decode_s * 1000}
        }
