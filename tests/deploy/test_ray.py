import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec

import pytest

from tests.deploy.ray_run import CLIENTS
from tests.support.processes import ROOT, program


@pytest.mark.long
def test_a_killed_replica_loses_only_its_own_requests(server):
    if not find_spec("ray"):
        pytest.skip("`make test-long` installs Ray")
    # Short, since Ray keeps sockets there.
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": scratch, "HOME": scratch}
        command = [program("unshare"), "--net", "--map-root-user", sys.executable, "-m", "tests.deploy.ray_run"]
        seen = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment, timeout=600))
    print(seen)
    assert (seen["streamed"], seen["page"]) == ("L", 200)
    assert seen["answers"].pop("L") > 100
    assert sum(seen["answers"].values()) <= CLIENTS
