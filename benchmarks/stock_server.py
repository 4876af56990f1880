"""The stock stack: FastAPI, MediaPipe's own runtime, and the bundled model's networks in eager torch.

It has its best settings: one thread, no thread hand-off, no access log, uvloop, inference mode and
channels-last. It shares signserve's features and weights, so that the answers can be compared.
"""

import argparse

import cv2
import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, Request

from signserve.hands.reference import MediaPipeDetector
from signserve.media.frame import Frame
from signserve.recognition.model import Model
from signserve.recognition.result import ModelId
from signserve.runtime import Array, Blueprint
from signserve.store.repository import Repository


class EagerRunner:
    engine = "eager"

    def __init__(self, blueprint: Blueprint) -> None:
        self._module = blueprint.build().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, *inputs: Array) -> list[Array]:
        return [self._module(*(torch.from_numpy(item)[None] for item in inputs))[0].numpy()]


class EagerRuntime:
    device = "cpu"
    concurrency = 1

    def load(self, blueprints: list[Blueprint]) -> list[EagerRunner]:
        return [EagerRunner(blueprint) for blueprint in blueprints]


def create_app() -> FastAPI:
    torch.set_num_threads(1)
    version = Repository(None).models()["asl-alphabet"][-1]
    model = Model(ModelId(name=version.name, version=version.number), version.read(), EagerRuntime())
    detector = MediaPipeDetector()
    app = FastAPI()

    @app.post("/v1/predict")
    async def predict(request: Request) -> dict[str, object]:
        frame = Frame.of(cv2.imdecode(np.frombuffer(await request.body(), np.uint8), cv2.IMREAD_COLOR_RGB))
        readings = model.read(frame, detector.detect(frame))
        best = np.argsort(-readings[0].probabilities)[:5] if readings else []
        return {
            "predictions": [
                {"label": model.signs[index], "probability": readings[0].probabilities[index].item()} for index in best
            ]
        }

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    uvicorn.run(create_app(), port=parser.parse_args().port, access_log=False)
