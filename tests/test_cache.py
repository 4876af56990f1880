import os
import subprocess
import sys
import time

from signserve.cache import Lease, prune, source_digest

DAY_S = 24 * 3600
HOLDING = "import sys, pathlib, signserve.cache as c; held = c.Lease(pathlib.Path(sys.argv[1])); print(); input()"


def entry(folder, idle_days, megabytes=1):
    folder.mkdir(exist_ok=True)
    with (folder / "model.bin").open("wb") as file:
        file.truncate(megabytes * 1_000_000)
    for path in (folder / "model.bin", folder):
        os.utime(path, (time.time() - idle_days * DAY_S,) * 2)
    return folder


def left_after_pruning(cache):
    prune(cache, ".*")
    return {path.name for path in cache.iterdir()}


def test_what_has_long_been_idle_is_pruned(tmp_path):
    for name, days in {"recent": 29, "old": 31, ".draft": 31, "read": 31, "released": 31}.items():
        entry(tmp_path / name, days)
    os.utime(tmp_path / "read/model.bin", (time.time(), 0))
    with Lease(tmp_path / "released"):
        entry(tmp_path / "released", 31)
    (tmp_path / ".lock").touch()
    assert left_after_pruning(tmp_path) == {"recent", "read", "released", ".lock"}


def test_only_keys_and_drafts_are_ever_pruned(tmp_path):
    for name in ("0123456789abcdef" * 2, ".draft-x1y2", "samples", ".git"):
        entry(tmp_path / name, 100)
    prune(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"samples", ".git"}


def test_the_least_recently_used_make_room(tmp_path):
    for days in (1, 2, 3):
        entry(tmp_path / f"{days} days", days, 400)
    assert left_after_pruning(tmp_path) == {"1 days", "2 days"}
    entry(tmp_path / "just used", 0, 2000)
    assert left_after_pruning(tmp_path) == {"just used"}


def test_what_another_process_uses_is_kept_until_it_ends(tmp_path):
    command = [sys.executable, "-u", "-c", HOLDING, tmp_path / "used"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        Lease(tmp_path / "used").release()
        entry(tmp_path / "used", 100)
        assert left_after_pruning(tmp_path) == {"used"}
        other.kill()
    assert left_after_pruning(tmp_path) == set()


def test_a_packages_digest_covers_its_subpackages_but_not_bytecode(tmp_path, monkeypatch):
    (inner := tmp_path / "digested/inner").mkdir(parents=True)
    (inner.parent / "__init__.py").touch()
    (inner / "__pycache__").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def digest_after_writing(name, text):
        (inner / name).write_text(text)
        source_digest.cache_clear()
        return source_digest("digested")

    first = digest_after_writing("layer.py", "width = 1")
    assert digest_after_writing("__pycache__/layer.pyc", "bytecode") == first
    assert digest_after_writing("layer.py", "width = 2") != first
