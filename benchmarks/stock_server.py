"""The stock stack: FastAPI, MediaPipe's own runtime, and the bundled models' networks in eager torch.

It has its best settings: one thread, no thread hand-off, no access log, uvloop, inference mode and
channels-last. It shares signserve's features and weights, so that the answers can be compared.
"""

import argparse
import base64
import io
import time

import av
import cv2
import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, Request, WebSocket

from signserve.hands.reference import MediaPipeDetector
from signserve.hands.take import Moment, signing_part
from signserve.hands.tracking import Tracker
from signserve.media.clip import Sampler
from signserve.media.frame import Frame
from signserve.recognition.model import Model, Reading
from signserve.recognition.result import ModelId
from signserve.runtime import Array, Blueprint
from signserve.runtime.layout import to_channels_last
from signserve.store.repository import Repository


class EagerRunner:
    engine = "eager"

    def __init__(self, blueprint: Blueprint) -> None:
        self._module = blueprint.build()
        to_channels_last(self._module)

    @torch.inference_mode()
    def __call__(self, *inputs: Array) -> list[Array]:
        return [self._module(*(torch.from_numpy(item)[None] for item in inputs))[0].numpy()]


class EagerRuntime:
    device = "cpu"
    concurrency = 1

    def load(self, blueprints: list[Blueprint]) -> list[EagerRunner]:
        return [EagerRunner(blueprint) for blueprint in blueprints]


def eager_model(name: str) -> Model:
    version = Repository(None).models()[name][-1]
    return Model(ModelId(name=version.name, version=version.number), version.read(), EagerRuntime())


def decoded(picture: bytes) -> Frame:
    return Frame.of(cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR_RGB))


def answer(model: Model, reading: Reading) -> dict[str, object]:
    ranked = model.ranking(reading.verdict)[:5] if reading.verdict else []
    return {"predictions": [{"label": label, "probability": share} for label, share in ranked]}


def create_app() -> FastAPI:
    torch.set_num_threads(1)
    letters, words = eager_model("asl-alphabet"), eager_model("isl-emergency")
    detector = MediaPipeDetector()
    # One graph in video mode, since starting one for each clip would cost it more than a frame.
    follow = detector.follower()
    app = FastAPI()

    @app.post("/v1/predict")
    async def predict(request: Request) -> dict[str, object]:
        frame = decoded(await request.body())
        return answer(letters, letters.read(frame, detector.detect(frame)))

    @app.post("/v1/models/isl-emergency/predict")
    async def predict_clip(request: Request) -> dict[str, object]:
        body = await request.body()
        started = time.perf_counter()
        wanted = Sampler(words.manifest.frame_rate)
        with av.open(io.BytesIO(body)) as container:
            pictures = (each for each in container.decode(video=0) if wanted(each.time))
            frames = [(each.time, Frame.of(each.to_ndarray(format="rgb24"))) for each in pictures]
        decode_s = time.perf_counter() - started
        tracker = Tracker()
        moments = [Moment(at, frame, tracker.pair(frame, follow(frame, at), at)) for at, frame in frames]
        result = answer(words, words.read_take(signing_part(moments)))
        return result | {"latency_ms": {"decode": decode_s * 1000, "total": (time.perf_counter() - started) * 1000}}

    @app.websocket("/v1/models/asl-alphabet/stream")
    async def stream(socket: WebSocket) -> None:
        await socket.accept()
        await socket.send_json({"type": "ready"})
        async for message in socket.iter_json():
            frame = decoded(base64.b64decode(message["image"]))
            await socket.send_json(answer(letters, letters.read(frame, follow(frame, message["time_s"]))))

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    uvicorn.run(create_app(), port=parser.parse_args().port, access_log=False, ws_per_message_deflate=False)
