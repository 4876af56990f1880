"""Everything of the GPU runtime but graph capture also runs on a CPU, with capture replaced."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import signserve
from signserve.recognition.model import member_spec
from signserve.runtime import open_runtime
from signserve.runtime.cuda.batcher import Batcher
from signserve.runtime.cuda.runtime import BatchedRunner
from signserve.store.repository import Repository
from tests.runtime.modules import assert_matches_torch, items, spec

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def reusing_outputs(step):
    """As a graph does, writes every answer to the same tensors."""
    assert threading.current_thread().name == "signserve-batcher"
    outputs = step()
    return lambda: [output.copy_(fresh) for output, fresh in zip(outputs, step(), strict=True)]


def frozen(step):
    outputs = step()
    return lambda: outputs


def refusing(step):
    raise RuntimeError("operation not permitted when stream is capturing")


def assert_right_under_load(runner):
    work = items(150)
    with ThreadPoolExecutor(40) as pool:
        answers = list(pool.map(lambda item: runner(*item), work))
    for item, outputs in zip(work, answers, strict=True):
        assert_matches_torch(outputs, item, 5e-3)


@pytest.mark.parametrize(("capture", "mode"), [(reusing_outputs, "graphs"), (frozen, "eager"), (refusing, "eager")])
def test_answers_are_right_and_a_bad_graph_gives_way_visibly(capture, mode, caplog):
    runner = BatchedRunner(spec(), "cpu", Batcher(32, lambda size: None), capture)
    assert runner.engine == f"cuda-{mode}-f16"
    assert ("runs eagerly" in caplog.text) == (mode == "eager")
    assert_right_under_load(runner)


def test_a_wrong_item_never_joins_a_batch():
    sizes = []
    runner = BatchedRunner(spec(), "cpu", Batcher(32, sizes.append), reusing_outputs)
    sizes.clear()
    with pytest.raises(ValueError, match="takes"):
        runner(items(1)[0][0], np.zeros(6, np.float32))
    assert sizes == []


def test_the_cuda_path_imports_nothing_from_openvino():
    names = ["api.app", "runtime.cuda.runtime", "networks.classifier", "networks.mediapipe.tflite_graph"]
    modules = ", ".join(f"signserve.{name}" for name in names)
    script = f"import sys, {modules}; print([name for name in sys.modules if name.startswith('openvino')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@needs_gpu
def test_real_graphs(tmp_path):
    (runner,) = open_runtime("cuda", tmp_path).load([spec()])
    assert runner.engine == "cuda-graphs-f16"
    assert_right_under_load(runner)


@needs_gpu
def test_a_gpu_reads_letters(photo):
    recognizer = signserve.Recognizer(device="cuda")
    assert [recognizer.predict(photo(letter)).label for letter in "BLW"] == list("BLW")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_the_clip_networks_give_the_cpu_runtimes_logits(device, cache_dir):
    checkpoint = Repository(None).models()["isl-emergency"][0].read()
    for member in checkpoint.manifest.members:
        plan = member_spec(checkpoint, member)
        if device == "cpu":
            batched = BatchedRunner(plan, device, Batcher(32, lambda size: None), refusing)
        else:
            (batched,) = open_runtime(device, cache_dir).load([plan])
        (converted,) = open_runtime("cpu", cache_dir).load([plan])
        inputs = [spec.example(1)[0] for spec in plan.inputs]
        np.testing.assert_allclose(batched(*inputs)[0], converted(*inputs)[0], atol=0.15)
