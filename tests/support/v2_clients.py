"""Calls a server with Triton's and KServe's own clients, in their own environment, and prints what they saw."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import kserve
import numpy as np
import tritonclient.http as triton

MODEL = "arsl-alphabet"


def tensor(file, binary):
    return np.array([file if binary else base64.b64encode(file)] * 2, object)


def summary(labels, probabilities):
    return [[each.decode() if isinstance(each, bytes) else each for each in labels], list(probabilities.shape)]


def by_triton(client, file, binary, compression=None):
    media = triton.InferInput("media", [2], "BYTES").set_data_from_numpy(tensor(file, binary), binary)
    outputs = None if binary else [triton.InferRequestedOutput(name, False) for name in ("label", "probabilities")]
    result = client.infer(MODEL, [media], "1", outputs, request_compression_algorithm=compression)
    return summary(result.as_numpy("label"), result.as_numpy("probabilities"))


async def by_kserve(client, url, file, binary):
    media = kserve.InferInput("media", [2], "BYTES")
    media.set_data_from_numpy(tensor(file, binary), binary)
    request = kserve.InferRequest(MODEL, [media], parameters={"binary_data_output": binary})
    label, _, probabilities = (await client.infer(url, request, MODEL)).outputs
    return summary(label.as_numpy(), probabilities.as_numpy())


async def main(address, file):
    url, client = f"http://{address}", triton.InferenceServerClient(address)
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as other:
        seen = {
            "ready": [
                *(client.is_server_live(), client.is_server_ready(), client.is_model_ready(MODEL)),
                await other.is_server_live(url),
                await other.is_server_ready(url),
                await other.is_model_ready(url, MODEL),
                *(client.is_model_ready("other"), client.is_model_ready(MODEL, "9")),
            ],
            "triton binary": by_triton(client, file, True),
            "triton gzip": by_triton(client, file, True, "gzip"),
            "triton deflate": by_triton(client, file, True, "deflate"),
            "triton json": by_triton(client, file, False),
            "kserve binary": await by_kserve(other, url, file, True),
            "kserve json": await by_kserve(other, url, file, False),
        }
    try:
        client.get_model_metadata("other")
    except triton.InferenceServerException as error:
        seen["error"] = error.message()
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).read_bytes()))
