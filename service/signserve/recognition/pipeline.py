"""The one path from a picture to a result: media, hands, features, networks, decision."""

from typing import Literal

import numpy as np

from signserve.errors import InvalidRequestError
from signserve.hands import Hand, open_detector
from signserve.media.frame import Frame, Picture
from signserve.media.image import decode_image, frame_from_array
from signserve.recognition.client_hands import ClientHands
from signserve.recognition.hints import hints_for
from signserve.recognition.model import Model, Reading
from signserve.recognition.result import Expected, FoundHand, Media, Options, Prediction, Result, Status
from signserve.recognition.stopwatch import Stopwatch
from signserve.runtime import Array, Runtime
from signserve.settings import Settings

Source = bytes | Array | ClientHands


class Pipeline:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.settings = settings
        self.runtime = runtime
        self.detector = open_detector(settings, runtime)

    def decode(self, source: bytes | Array) -> Frame:
        if isinstance(source, bytes | bytearray | memoryview):
            return decode_image(bytes(source), self.settings.max_pixels)
        return frame_from_array(np.asarray(source), self.settings.max_pixels)

    def predict(self, model: Model, source: Source, options: Options, watch: Stopwatch) -> Result:
        check_options(model, options)
        picture: Picture
        if isinstance(source, ClientHands):
            picture, hands = source.upright(options.rotate)
            watch.lap("decode")
        else:
            picture = frame = self.decode(source).rotated(options.rotate)
            watch.lap("decode")
            hands = self.detector.detect(frame)
            watch.lap("detect")
        readings = model.read(picture, hands)
        watch.lap("classify")
        return _result(model, picture, readings, options, watch)


def check_options(model: Model, options: Options) -> None:
    if options.expect is not None and options.expect not in model.signs:
        raise InvalidRequestError(
            f"expect: {model.identity.name} has no label {options.expect[:80]!r}. "
            f"Its labels are: {', '.join(model.signs)}."
        )


def _result(model: Model, picture: Picture, readings: list[Reading], options: Options, watch: Stopwatch) -> Result:
    status: Status = "no_hand"
    ranked: list[tuple[str, float]] = []
    if readings:
        signs = readings[0].probabilities
        rounded = signs.round(6).tolist()
        ranked = [(model.signs[index], rounded[index]) for index in np.argsort(-signs).tolist()]
        status = "ok" if readings[0].sure else "uncertain"
    kind: Literal["image", "landmarks"] = "image" if isinstance(picture, Frame) else "landmarks"
    return Result(
        model=model.identity,
        status=status,
        label=ranked[0][0] if status == "ok" else None,
        predictions=[Prediction(label=label, probability=share) for label, share in ranked[: options.top_k]],
        expected=None if options.expect is None else _expected(options.expect, ranked),
        hands=[_found(reading.hand, options) for reading in readings],
        hints=hints_for(picture, readings[0].hand if readings else None),
        media=Media(kind=kind, width=picture.width, height=picture.height),
        latency_ms=watch.latency(),
    )


def _expected(expected: str, ranked: list[tuple[str, float]]) -> Expected:
    for rank, (label, probability) in enumerate(ranked, start=1):
        if label == expected:
            return Expected(label=label, probability=probability, rank=rank)
    return Expected(label=expected, probability=0, rank=None)


def _found(hand: Hand, options: Options) -> FoundHand:
    side: Literal["left", "right"] = "right" if hand.is_right != options.mirrored else "left"
    return FoundHand(
        box=[round(min(max(edge, 0), 1), 5) for edge in hand.box],
        handedness=None if hand.is_right is None else side,
        score=round(hand.score, 4),
        landmarks=hand.landmarks.astype(float).round(6).tolist() if options.landmarks else None,
    )
