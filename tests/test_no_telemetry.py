import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.processes import ROOT

ISOLATED = ["unshare", "--net", "--map-root-user"]

# Every Python process of the run loads this, the converter included.
WATCHER = """
import os, sys

def note(line):
    with open(os.environ["WATCHED"], "a") as log:
        print(line, file=log)

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        note(f"host {arguments[1][0]}")
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        note(f"host {arguments[0]}")

note(f"process {' '.join(sys.orig_argv)}")
sys.addaudithook(watch)
"""


def test_nothing_phones_home_or_writes_outside_the_cache(recognizer, cache_dir, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        assert "CI" not in os.environ, "CI must be able to make a network namespace"
        pytest.skip("cannot make a network namespace")
    shutil.copytree(cache_dir / "hands", tmp_path / "cache/hands")
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    (home := tmp_path / "home").mkdir()
    # Built from nothing: CI, an opt-out variable or an unwritable home would each keep OpenVINO quiet.
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "PYTHONPATH": f"{tmp_path}:{ROOT}",
        "SIGNSERVE_CACHE_DIR": str(tmp_path / "cache"),
        "WATCHED": str(tmp_path / "watched"),
    }
    report = subprocess.check_output(
        [*ISOLATED, sys.executable, "-m", "tests.support.isolated_run"], env=environment, cwd=home
    )

    assert json.loads(report) == {"labels": ["L", "L"], "undeliverable": 0}
    watched = (tmp_path / "watched").read_text().splitlines()
    assert any("signserve.runtime.openvino.converter" in line for line in watched)
    assert {line for line in watched if line.startswith("host")} == {"host 127.0.0.1"}
    assert list(home.iterdir()) == []
