import os

import pytest

from signserve import SignserveError
from signserve.runtime import open_runtime
from signserve.runtime.openvino import conversions
from tests.runtime.modules import assert_matches_torch, items, spec


def test_any_module_runs_and_is_converted_once(tmp_path, caplog, monkeypatch):
    caplog.set_level("INFO", "signserve")
    specs = [spec(), spec(b"2", full_precision=True)]
    for _ in range(2):
        fast, exact = open_runtime("cpu", tmp_path).load(specs)
        assert exact.engine == "openvino-f32"
        for item in items(3):
            assert_matches_torch(fast(*item), item, 2e-2)
            assert_matches_torch(exact(*item), item, 1e-5, b"2")
    assert caplog.text.count("Converting") == 1

    # Only damaged conversions need converting again.
    for patterns, converted in [(["*.blob"], 1), (["*.blob", "*.bin"], 2)]:
        for file in [file for pattern in patterns for file in tmp_path.rglob(pattern)]:
            content = file.read_bytes()
            file.write_bytes(content[:200] + b"?" * 64 + content[264:])
        (mended,) = open_runtime("cpu", tmp_path).load(specs[1:])
        assert_matches_torch(mended(*item), item, 1e-5, b"2")
        assert caplog.text.count("Converting") == converted

    # A conversion prunes what has long been idle, but never what is loaded.
    del fast, exact
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    monkeypatch.setattr(conversions, "_convert", lambda jobs, cache_dir: None)
    open_runtime("cpu", tmp_path).prepare([spec(b"3")])
    assert len(list(tmp_path.rglob("model.bin"))) == 1
    open_runtime("cpu", tmp_path).load(specs[1:])
    assert caplog.text.count("Converting") == 3


def test_a_conversion_that_hangs_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(conversions, "_MAX_SECONDS_PER_NETWORK", 0)
    with pytest.raises(SignserveError, match="stopped after"):
        open_runtime("cpu", tmp_path).load([spec()])
    assert not list(tmp_path.rglob("model.*"))


def test_a_failed_conversion_names_the_cause_and_caches_nothing(tmp_path):
    with pytest.raises(SignserveError, match="invalid literal"):
        open_runtime("cpu", tmp_path).load([spec(b"not a seed")])
    assert not list(tmp_path.rglob("model.*"))


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SignserveError, match="--cache-dir"):
        open_runtime("cpu", tmp_path / "file").load([spec()])
