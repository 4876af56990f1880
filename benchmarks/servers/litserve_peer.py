"""The stock stack on LitServe, with its ZeroMQ queue and no batching, which gains a CPU nothing.

It reads JSON or a form, so it is sent `{"model": …, "image": base64}` whatever the others are sent.
"""

import argparse

import litserve

from signserve.recognition.bodies import source_of_json


class Signs(litserve.LitAPI):
    def setup(self, device: str) -> None:
        # Here, so that only the workers import torch and MediaPipe.
        from benchmarks.servers.stock_pipeline import StockPipeline

        self._pipeline = StockPipeline()

    def predict(self, request: dict) -> dict:
        return self._pipeline.predict(request.pop("model"), source_of_json(request))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    server = litserve.LitServer(Signs(), "cpu", 1, arguments.workers, timeout=False, fast_queue=True)
    server.run("127.0.0.1", arguments.port, 1, "warning", generate_client_file=False, timeout_keep_alive=600)
