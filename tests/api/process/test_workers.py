import math
import os
import shutil
import subprocess
import sys

import httpx
import psutil
import pytest

from signserve.api.process.workers import share_cores
from signserve.runtime.resources import usable_cores, usable_memory
from signserve.settings import Settings
from tests.support.processes import eventually, listening, logged, metric, serving, warm_workers
from tests.support.sockets import begin_post, finish
from tests.support.versions import write_version


def test_workers_share_metrics_and_the_store_and_are_replaced(server, photo, tmp_path):
    write_version(tmp_path / "mine/1")
    with serving("--workers", 2, "--model-store", tmp_path, "--models", "mine") as client:

        def answers(count):
            return [finish(each).document for each in [begin_post(client, photo("V")) for _ in range(count)]]

        def fresh_metric(name, **labels):
            with httpx.Client(base_url=client.base_url, trust_env=False) as fresh:
                return metric(fresh, name, **labels)

        eventually(lambda: len(warm_workers(client)) == 2)
        answered = 0
        while len({line["pid"] for line in logged(client) if line.get("outcome") == "ok"}) < 2:
            answered += len(answers(10))
        assert fresh_metric("requests_total", outcome="ok") == answered

        write_version(tmp_path / "mine/2")
        eventually(lambda: fresh_metric("model_info", version="2") and not fresh_metric("model_info", version="1"))
        assert {each["label"] for each in answers(10)} == {"2@2"}

        # One that is stopped is killed, and then replaced as any dead one is.
        (victim := psutil.Process(warm_workers(client)[0])).suspend()
        eventually(lambda: not victim.is_running())
        assert {each["label"] for each in answers(10)} == {"2@2"}
        eventually(lambda: len(warm_workers(client)) == 3)
        assert (fresh_metric("workers"), fresh_metric("requests_total", outcome="ok")) == (2, answered + 20)

        assert any("did not respond" in line["message"] for line in logged(client))

        survivors = [psutil.Process(pid) for pid in warm_workers(client)[1:]]
        client.process.kill()
        eventually(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in survivors))


def test_a_full_cache_disk_stops_no_worker(server, photo, cache_dir, tmp_path):
    isolated = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("cannot make a mount namespace")
    # The networks are linked into a disk of their own, which is then filled.
    script = """mount -t tmpfs -o size=64k full "$0" && ln -s "$1/hands" "$1/openvino" "$0" || exit
        cat /dev/zero > "$0/filler" 2> /dev/null; shift; exec "$@" """
    command = [sys.executable, "-m", "signserve", "serve", "--workers", 2, "--models", "asl-digits"]
    with listening(
        [*isolated, "sh", "-c", script, tmp_path, cache_dir, *command, "--cache-dir", tmp_path], "/readyz"
    ) as client:
        assert client.post("/v1/predict", content=photo("V")).json()["label"] == "2"
        assert metric(client, "requests_total", outcome="ok") == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_what_was_let_in_and_refuses_the_rest(server, photo, workers):
    with serving("--models", "asl-alphabet", "--workers", workers) as client:
        uploading = begin_post(client, photo("L"), sent=100)
        eventually(lambda: metric(client, "held_bytes") == 100)
        client.process.terminate()
        eventually(lambda: any(line["message"] == "Draining 1 request(s)" for line in logged(client)))
        if workers == 1:
            assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            assert client.post("/v1/predict", content=photo("L")).json()["code"] == "draining"

        uploading.sendall(photo("L")[100:])
        assert finish(uploading).document["label"] == "L"
        assert client.process.wait(20) == 0


def test_a_drain_ends_at_its_timeout(server, photo):
    with (
        serving("--models", "asl-alphabet", "--workers", 1, "--drain-timeout", 0.2) as client,
        begin_post(client, photo("L"), sent=100),
    ):
        eventually(lambda: metric(client, "held_bytes"))
        client.process.terminate()
        assert client.process.wait(10) == 0


@pytest.mark.parametrize(
    ("workers", "cores", "gigabytes", "threads"),
    [(None, 1, 8, [1]), (None, 5, 8, [3, 2]), (None, 8, 2.5, [4, 4]), (None, 4, 0.5, [4]), (3, 2, math.inf, [1, 1, 1])],
)
def test_cores_are_shared_out(workers, cores, gigabytes, threads):
    assert share_cores(Settings(workers=workers, device="cpu"), cores, gigabytes * 1e9) == threads


@pytest.mark.parametrize(("cores", "gigabytes", "count"), [(2, 64, 1), (4, 8, 3), (16, 8, 5), (64, 500, 16)])
def test_on_a_gpu_each_core_but_one_gets_a_worker(cores, gigabytes, count):
    assert len(share_cores(Settings(workers=None, device="cuda"), cores, gigabytes * 1e9)) == count


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/pod/box",
            {"pod/cpu.max": "100000 100000", "pod/box/cpu.max": "max 100000", "pod/box/memory.max": "5000000"},
        ),
        # Docker with cgroups v1 shows the host's path, and mounts the container's own group at the top.
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "5000000",
            },
        ),
    ],
)
def test_a_containers_limits_are_found(tmp_path, groups, files):
    assert usable_cores(tmp_path) == len(os.sched_getaffinity(0))
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert (usable_cores(tmp_path), usable_memory(tmp_path)) == (1, 5_000_000)
