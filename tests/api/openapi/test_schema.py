import json
import re
import subprocess
import sys
from pathlib import Path

from tests.support.processes import ROOT


def test_requests_made_from_the_schema_get_documented_answers(server, tmp_path):
    # Most requests name a real model, or none would get past the 404.
    (tmp_path / "schemathesis.toml").write_text(
        "[dictionaries]\n"
        'models = { values = ["asl-alphabet", "isl-emergency"] }\n'
        'versions = { values = ["1"] }\n'
        "[parameters]\n"
        '"path.model" = { dictionary = "models", probability = 0.8 }\n'
        '"path.name" = { dictionary = "models", probability = 0.8 }\n'
        '"path.version" = { dictionary = "versions", probability = 0.8 }\n'
    )
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", str(server.base_url.join("/openapi.json"))]
    options = ["--checks", checks, "--seed", "1", "--max-examples", "30", "--phases", "fuzzing"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout


def test_the_committed_schema_is_the_served_one(server):
    committed = json.loads((ROOT / "openapi/openapi.json").read_text())
    assert committed == server.get("/openapi.json").json(), "Run `make openapi`"


def test_every_reference_resolves(server):
    served = server.get("/openapi.json")
    named = set(re.findall(r'"#/components/schemas/(\w+)"', served.text))
    assert {"JsonBody", "LandmarksBody", "InferenceRequest"} <= named <= served.json()["components"]["schemas"].keys()


def test_every_example_in_the_schema_works(server):
    sent = 0
    for path, operations in server.get("/openapi.json").json()["paths"].items():
        body = operations.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json", {})
        for example in (
            [body["example"]] if "example" in body else [each["value"] for each in body.get("examples", {}).values()]
        ):
            response = server.post(path.format(model="asl-alphabet", name="asl-alphabet", version=1), json=example)
            assert (response.status_code, '"error"' in response.text) == (200, False), response.text
            sent += 1
    assert sent == 11
