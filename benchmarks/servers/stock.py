"""The stock stack on FastAPI, at its best: no thread hand-off, no access log, uvloop, and signserve's body parsers."""

import argparse
import base64

import uvicorn
from fastapi import FastAPI, Request, WebSocket
from fastapi.responses import JSONResponse

from benchmarks.servers.stock_pipeline import StockPipeline, answer, decoded, eager_model
from signserve.api.http.bodies import parse_body
from signserve.api.v2.tensors import HEADER_LENGTH, unpack


def create_app() -> FastAPI:
    pipeline, app = StockPipeline(), FastAPI()

    @app.post("/v1/models/{name}/predict")
    async def predict(request: Request, name: str) -> JSONResponse:
        return JSONResponse(pipeline.predict(name, parse_body(await request.body())))

    @app.post("/v2/models/{name}/infer")
    async def infer(request: Request, name: str) -> JSONResponse:
        (file,) = unpack(await request.body(), request.headers[HEADER_LENGTH], 1)[1]
        return JSONResponse(pipeline.predict(name, file))

    @app.websocket("/v1/models/{name}/stream")
    async def stream(socket: WebSocket, name: str) -> None:
        model = eager_model(name)
        await socket.accept()
        await socket.send_json({"type": "ready"})
        async for message in socket.iter_json():
            frame = decoded(base64.b64decode(message["image"]))
            await socket.send_json(answer(model, model.classify(frame, pipeline.follow(frame))))

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--workers", type=int, default=1)
    uvicorn.run(
        "benchmarks.servers.stock:create_app",
        factory=True,
        access_log=False,
        ws_per_message_deflate=False,
        timeout_keep_alive=600,
        timeout_worker_healthcheck=120,
        **vars(parser.parse_args()),
    )
