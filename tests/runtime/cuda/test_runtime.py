"""Each test runs in one process and through a GPU process's sockets, on a GPU and with the CPU standing in."""

import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import signserve
from signserve.errors import CheckpointError, SetupError
from signserve.recognition.model import member_spec
from signserve.runtime import devices, open_runtime
from signserve.runtime.cuda.channel import socket_pair
from signserve.runtime.cuda.client import ClientRuntime
from signserve.runtime.cuda.device import Device, open_device
from signserve.runtime.cuda.network import Network
from signserve.runtime.cuda.runtime import CudaRuntime
from signserve.runtime.cuda.server import GpuServer
from signserve.store.repository import Repository
from tests.runtime.modules import assert_matches_torch, items, spec, spec_of
from tests.support.processes import ROOT, eventually

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


class StandIn(Device):
    """The CPU, with graphs that `record` makes of each step. It notes the threads that free them."""

    def __init__(self, record=lambda step: step):
        super().__init__("cpu")
        self.record, self.freed_on, self.is_broken = record, [], False
        self.has_graphs, self.half_precision = True, torch.float16

    def capture(self, steps):
        def reset():
            self.freed_on.append(threading.current_thread().name)

        return [SimpleNamespace(replay=self.record(step), reset=reset) for step in steps]

    def use(self, stream):
        self.wait(stream)

    def wait(self, stream):
        if self.is_broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered\nFor debugging…")


def frozen(step):
    return lambda: None


def raising(error):
    def record(step):
        raise error

    return record


@pytest.fixture(params=["here", "shared"])
def runtime_on(request):
    """A function that returns a runtime for a device."""

    def serve(device, link):
        with link, suppress(SetupError):
            GpuServer(device, link).run(lambda: None)

    def connect(device, on_batch=lambda size: None):
        if request.param == "here":
            return CudaRuntime(device, 1, on_batch)
        ours, theirs = socket_pair()
        (server := threading.Thread(target=serve, args=(device, theirs))).start()
        stack.callback(server.join)
        return ClientRuntime(device.name, stack.enter_context(ours), 1, on_batch)

    with ExitStack() as stack:
        yield connect


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=needs_gpu)])
def device(request):
    return open_device("cuda:0") if request.param == "gpu" else StandIn()


def assert_right_under_load(runner, weights=b"1"):
    work = items(80)
    with ThreadPoolExecutor(40) as pool:
        answers = list(pool.map(lambda item: runner(*item), work))
    for item, outputs in zip(work, answers, strict=True):
        assert_matches_torch(outputs, item, 5e-3, weights)


def test_every_item_gets_its_answer_and_is_counted_once(runtime_on, device):
    sizes = []
    (runner,) = runtime_on(device, sizes.append).load([spec()])
    assert runner.engine == "cuda-graphs-f16"
    with pytest.raises(ValueError, match="takes"):
        runner(items(1)[0][0], np.zeros(6, np.float32))
    assert_right_under_load(runner)
    assert sum(sizes) == 80


@pytest.mark.parametrize("record", [frozen, raising(RuntimeError("operation not permitted when stream is capturing"))])
def test_a_bad_graph_gives_way_visibly(runtime_on, record, caplog):
    (runner,) = runtime_on(StandIn(record)).load([spec()])
    assert runner.engine == "cuda-eager-f16"
    assert "runs eagerly" in caplog.text
    assert_right_under_load(runner)


def test_running_out_of_memory_fails_the_load_and_nothing_else(runtime_on):
    runtime = runtime_on(StandIn(raising(torch.OutOfMemoryError("CUDA out of memory."))))
    with pytest.raises(CheckpointError, match="out of memory"):
        runtime.load([spec()])
    assert not runtime.failure


def test_inference_goes_on_during_a_capture_and_nothing_is_freed_in_it(runtime_on):
    runtime = runtime_on(device := StandIn())
    kept, dropped = runtime.load([spec(), spec(b"2")])
    capturing, may_finish = threading.Event(), threading.Event()
    device.record = lambda step: capturing.set() or (may_finish.wait(20) and step)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(runtime.load, [spec(b"3")])
        assert capturing.wait(60)
        del dropped
        gc.collect()
        assert_right_under_load(kept)
        assert not (device.freed_on)
        assert not (loading.done())
        may_finish.set()
    assert set(eventually(lambda: device.freed_on)) == {"signserve-graphs"}


def test_freeing_networks_changes_no_others_answers_and_leaves_nothing(runtime_on, device, monkeypatch):
    alive, build = weakref.WeakSet(), Network.__init__
    monkeypatch.setattr(Network, "__init__", lambda self, *given: alive.add(self) or build(self, *given))
    runtime = runtime_on(device)
    (first,), (kept,) = runtime.load([spec(b"2")]), runtime.load([spec()])
    del first
    for weights in (b"3", b"4"):
        assert_right_under_load(*runtime.load([spec(weights)]), weights)
        eventually(lambda: len(alive) == 1)
        assert_right_under_load(kept)


def test_an_overflow_of_half_precision_gets_the_right_answer(runtime_on, device):
    (runner,) = runtime_on(device).load([spec_of("Squaring")])
    assert [runner(np.float32([number]))[0].item() for number in (3, 1000, 4)] == [9, 1_000_000, 16]


def test_a_fatal_error_is_reported(runtime_on):
    runtime = runtime_on(device := StandIn())
    (runner,) = runtime.load([spec()])
    device.is_broken = True
    with pytest.raises(CheckpointError, match=r"GPU has failed: .* was encountered$"):
        runner(*items(1)[0])

    def is_reported():
        with suppress(CheckpointError):
            runtime.load([spec(b"2")])
        return runtime.failure

    eventually(is_reported)


@pytest.mark.parametrize("runtime_on", ["shared"], indirect=True)
def test_workers_share_one_copy_of_a_network(runtime_on):
    recorded = []
    runtime = runtime_on(StandIn(lambda step: recorded.append(step) or step))
    (first,) = runtime.load([spec()])
    count, (second,) = len(recorded), runtime.load([spec()])
    del first
    assert_right_under_load(second)
    assert len(recorded) == count


def test_a_driver_without_a_usable_gpu_is_explained(monkeypatch, tmp_path, caplog):
    def too_old():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(devices, "has_cuda_driver", lambda: True)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "init", too_old)
    assert open_runtime("auto", tmp_path).device == "cpu"
    assert "too old" in caplog.text
    with pytest.raises(SetupError, match="too old"):
        open_runtime("cuda", tmp_path)


def test_a_worker_imports_no_torch_and_the_gpu_no_openvino():
    script = """
import sys, signserve.api.app, signserve.runtime.cuda.client
assert "torch" not in sys.modules
import signserve.runtime.cuda.server, signserve.networks.classifier, signserve.networks.mediapipe.tflite_graph
assert "openvino" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_clip_networks_give_the_cpu_runtimes_logits(device, cache_dir):
    checkpoint = Repository(None).models()["isl-emergency"][0].read()
    # Checking the stand-in's graphs would only take time.
    device.has_graphs = device.is_cuda
    for member in checkpoint.manifest.members:
        plan = member_spec(checkpoint, member)
        (batched,) = CudaRuntime(device, 1, lambda size: None).load([plan])
        (converted,) = open_runtime("cpu", cache_dir).load([plan])
        inputs = [spec.example(1)[0] for spec in plan.inputs]
        np.testing.assert_allclose(batched(*inputs)[0], converted(*inputs)[0], atol=0.15)


@needs_gpu
def test_a_failed_capture_spoils_nothing(tmp_path):
    unfit = replace(spec(), builder="tests.runtime.modules:ReadingBack")
    runners = open_runtime("cuda", tmp_path).load([unfit, spec()])
    assert [runner.engine for runner in runners] == ["cuda-eager-f16", "cuda-graphs-f16"]
    for runner in runners:
        assert_right_under_load(runner)
    assert torch.rand(1, device="cuda").item() < 1


@needs_gpu
def test_a_real_fatal_error_is_noticed():
    script = """
import contextlib, numpy, pathlib, signserve.runtime, tests.runtime.modules
runtime = signserve.runtime.open_runtime("cuda", pathlib.Path())
(runner,) = runtime.load([tests.runtime.modules.spec_of("Indexing")])
with contextlib.suppress(signserve.SignserveError):
    runner(numpy.float32([99]))
print(runtime.failure, flush=True)"""
    assert (
        "GPU has failed"
        in subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True).stdout
    )


@needs_gpu
def test_a_gpu_reads_letters(photo):
    recognizer = signserve.Recognizer(device="cuda")
    assert [recognizer.predict(photo(letter)).label for letter in "BLW"] == list("BLW")
