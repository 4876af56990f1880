import base64
import json
import struct
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.drawing import draw_hand, encoded
from tests.support.processes import ROOT

INFER = "/v2/models/asl-alphabet/infer"
LENGTH = "Inference-Header-Content-Length"
WALL = encoded(draw_hand("B", (64, 48), wrist=(5, 5)))


def in_json(*files, **changes):
    data = [base64.b64encode(file).decode() for file in files]
    return {"inputs": [{"name": "media", "datatype": "BYTES", "shape": [len(files)], "data": data} | changes]}


def in_binary(*files, **more):
    data = b"".join(struct.pack("<I", len(file)) + file for file in files)
    header = json.dumps(in_json(*files, data=None, parameters={"binary_data_size": len(data)}) | more).encode()
    return {"content": header + data, "headers": {LENGTH: str(len(header))}}


def test_health_and_metadata(server):
    assert server.get("/v2").json()["extensions"] == ["binary_tensor_data"]
    assert server.get("/v2/health/live").json() == {"live": True}
    assert server.get("/v2/health/ready").json() == {"live": True, "ready": True}
    assert server.get("/v2/models/asl-alphabet/versions/1/ready").json() == {"name": "asl-alphabet", "ready": True}
    metadata = server.get("/v2/models/asl-alphabet").json()
    assert (metadata["versions"], metadata["outputs"][2]["shape"], metadata["labels"][11]) == (["1"], [-1, 26], "L")
    for path in ("models/other", "models/asl-alphabet/versions/7/ready", "nothing"):
        response = server.get(f"/v2/{path}")
        assert (response.status_code, list(response.json())) == (404, ["error"])


def test_json_tensors_give_what_v1_gives(server, predict, photo):
    answer = server.post(INFER, json=in_json(photo("L"), photo("open"), WALL) | {"id": "42"}).json()
    assert (answer["model_name"], answer["model_version"], answer["id"]) == ("asl-alphabet", "1", "42")
    label, status, probabilities = answer["outputs"]
    assert (label["data"], status["data"]) == (["L", "", ""], ["ok", "uncertain", "no_hand"])
    rows = np.reshape(probabilities["data"], probabilities["shape"])
    by_v1 = sorted(predict(photo("L"), top_k=26)["predictions"], key=lambda each: each["label"])
    assert (rows[0].tolist(), rows[2].any()) == ([each["probability"] for each in by_v1], False)


def test_binary_tensors_and_chosen_outputs(server):
    sideways = encoded(draw_hand("V").rotate(90, expand=True))
    outputs = [{"name": "label"}, {"name": "status", "parameters": {"binary_data": False}}, {"name": "probabilities"}]
    request = in_binary(sideways, outputs=outputs, parameters={"binary_data_output": True, "rotate": 90})
    response = server.post("/v2/models/bdsl-digits/versions/1/infer", **request)
    split = int(response.headers[LENGTH])
    label, status, probabilities = json.loads(response.content[:split])["outputs"]
    assert (label["parameters"], status["data"]) == ({"binary_data_size": 7}, ["ok"])
    assert response.content[split : split + 7] == b"\3\0\0\0" + "২".encode()
    assert np.frombuffer(response.content[split + 7 :], "<f4").reshape(probabilities["shape"]).argmax() == 2


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"json": in_json(WALL, name="image")}, 400, "media"),
        ({"json": in_json(WALL, datatype="FP32")}, 400, "BYTES"),
        ({"json": in_json(WALL, shape=[2])}, 400, "shape"),
        ({"json": in_json(WALL, shape=[1000])}, 413, "--max-batch-items"),
        ({"json": in_json(WALL, b"text")}, 400, "media[1]: These bytes are in no known format"),
        ({"json": in_json(WALL) | {"outputs": [{"name": "logits"}]}}, 400, "probabilities"),
        ({"json": in_json(WALL) | {"parameters": {"rotate": 45}}}, 400, "rotate"),
        ({"content": b"{}", "headers": {LENGTH: "-1"}}, 400, LENGTH),
        (in_binary(WALL) | {"content": in_binary(WALL)["content"][:-1]}, 400, "binary_data_size"),
    ],
)
def test_mistakes_are_named(server, request_, status, words):
    response = server.post(INFER, **request_)
    assert response.status_code == status
    assert words in response.json()["error"]


@given(st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=3), st.integers(-4, 4))
def test_damage_is_never_a_server_error(server, changes, shift):
    whole = in_binary(WALL, WALL)
    damaged = bytes(changes.get(index, byte) for index, byte in enumerate(whole["content"]))
    response = server.post(INFER, content=damaged, headers={LENGTH: str(int(whole["headers"][LENGTH]) + shift)})
    assert response.status_code in (200, 400, 413)


@pytest.mark.long
def test_the_triton_and_kserve_clients(server):
    command = [
        ROOT / ".venv-clients/bin/python",
        ROOT / "tests/support/v2_clients.py",
        f"127.0.0.1:{server.base_url.port}",
    ]
    seen = json.loads(subprocess.check_output([*command, ROOT / "examples/L.jpg"]))
    assert seen.pop("ready") == [True] * 6 + [False] * 2
    assert "no model 'other'" in seen.pop("error")
    assert seen == {
        key: [["ل", "ل"], [2, 32]]
        for key in ["triton binary", "triton gzip", "triton deflate", "triton json", "kserve binary", "kserve json"]
    }
