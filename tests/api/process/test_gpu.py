"""A server on a GPU, with the CPU standing in for it."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from signserve.runtime import devices
from tests.support.processes import ROOT, eventually, listening, logged, warm_workers
from tests.support.sockets import begin_post, finish

# Once the file that is its first argument exists, every call to the device fails.
FAILING = """
import os, sys
from benchmarks.servers.cpu_as_gpu import cli
from signserve.runtime.cuda.device import Device

def fail(*_, trigger=sys.argv.pop(1)):
    if os.path.exists(trigger):
        raise RuntimeError("CUDA error: unspecified launch failure")

Device.use = Device.wait = fail
cli.main()"""
SERVE = ("serve", "--device", "cuda", "--models", "asl-digits", "--workers")


@pytest.mark.skipif(not devices.HAS_GPU_PROCESS, reason="not Linux")
def test_workers_share_a_gpu_process_which_is_replaced(server, photo):
    with listening([sys.executable, "-m", "benchmarks.servers.cpu_as_gpu", *SERVE, 2], "/readyz", cwd=ROOT) as client:

        def processes_with_torch():
            children = psutil.Process(client.process.pid).children()
            return [each for each in children if "libtorch" in Path(f"/proc/{each.pid}/maps").read_text()]

        def labels():
            return [finish(each).document["label"] for each in [begin_post(client, photo(pose)) for pose in "VWV"]]

        eventually(lambda: len(warm_workers(client)) == 2)
        assert labels() == ["2", "6", "2"]
        (gpu,) = processes_with_torch()
        gpu.kill()
        eventually(lambda: len(warm_workers(client)) == 4, 120)
        assert labels() == ["2", "6", "2"]
        assert any("Replacing the GPU process" in line["message"] for line in logged(client))

        (gpu,) = processes_with_torch()
        client.process.kill()
        eventually(lambda: not gpu.is_running() or gpu.status() == psutil.STATUS_ZOMBIE)


def test_a_lone_worker_exits_after_a_fatal_error(server, photo, tmp_path):
    with listening([sys.executable, "-c", FAILING, tmp_path / "fail", *SERVE, 1], "/readyz", cwd=ROOT) as client:
        (tmp_path / "fail").touch()
        assert client.post("/v1/predict", content=photo("V")).status_code == 503
        assert client.process.wait(60) == 1
        assert client.log.read_text().endswith("Error: The GPU has failed: CUDA error: unspecified launch failure\n")


@pytest.mark.long
def test_the_check_of_a_gpu_passes():
    report = subprocess.check_output([sys.executable, "-m", "benchmarks.check_gpu", "--stand-in"], cwd=ROOT, text=True)
    assert "Passed" in report
