from signserve.cache import source_digest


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
