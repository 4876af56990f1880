import os
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.support.processes import ROOT, program, serving

EXAMPLES = ROOT / "examples"


def run(server, *command, file="L.jpg", **options):
    environment = os.environ | {"SIGNSERVE_URL": str(server.base_url).rstrip("/"), "NO_PROXY": "*"}
    return subprocess.run([*command, EXAMPLES / file], env=environment, capture_output=True, text=True, **options)


def test_curl(server):
    program("curl")
    assert '"label":"L"' in run(server, "sh", EXAMPLES / "predict.sh").stdout


def test_python(server):
    assert run(server, sys.executable, EXAMPLES / "predict.py").stdout == "L\n"
    assert "no known format" in run(server, sys.executable, EXAMPLES / "predict.py", file="predict.sh").stderr


def test_a_page_on_another_origin(server, browse):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=EXAMPLES)) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        with serving("--models", "asl-alphabet", "--cors-origins", origin) as welcoming:
            for client, answer in ((welcoming, "L"), (server, "--cors-origins")):
                page = browse(f"{origin}/browser.html")
                page.get_by_label("Server").fill(str(client.base_url).rstrip("/"))
                page.get_by_label("Photo").set_input_files(EXAMPLES / "L.jpg")
                expect(page.locator("output")).to_contain_text(answer)
        site.shutdown()


@pytest.mark.long
def test_a_typescript_client_made_from_the_schema(server, tmp_path):
    folder = shutil.copytree(EXAMPLES / "typescript", tmp_path / "examples/typescript")
    shutil.copytree(ROOT / "openapi", tmp_path / "openapi")
    for arguments in (["install", "--no-audit", "--no-fund", "--ignore-scripts"], ["run", "check"]):
        subprocess.run([program("npm"), *arguments], cwd=folder, check=True)
    assert run(server, "node", "predict.ts", cwd=folder).stdout == "L\n"
    assert run(server, "node", "predict.ts", cwd=folder, file="predict.sh").stderr.startswith("unsupported_media")
