import json
from importlib.metadata import version

from tests.support.processes import signserve
from tests.support.versions import write_version


def test_version():
    assert signserve("--version").stdout == f"signserve {version('signserve')}\n"


def test_the_overview_imports_no_heavy_library():
    imported = signserve("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "typer" in imported
    assert not {"pydantic", "numpy"} & {*imported}


def test_the_list_marks_the_default_and_the_canary(tmp_path):
    for number in (1, 2, 3):
        write_version(tmp_path / f"mine/{number}")
    (tmp_path / "mine/3/weights.safetensors").write_bytes(b"damaged")

    def listed(*options):
        return signserve("models", "list", "--model-store", tmp_path, *options).stdout

    def endings():
        return [line.rpartition(", ")[2] for line in listed().splitlines() if line.startswith("mine")]

    assert endings()[:2] == ["top-1 98.8% on unseen signers", "default"]
    assert "SHA-256" in endings()[2]

    signserve("models", "promote", "mine:2", "--share", 0.1, "--model-store", tmp_path)
    assert endings()[:2] == ["default", "canary with 10%"]
    mine = next(each for each in json.loads(listed("--json"))["models"] if each["name"] == "mine")
    assert (mine["default_version"], mine["canary"]) == (1, {"version": 2, "share": 0.1})
    assert [(each["version"], len(each["labels"])) for each in mine["versions"]] == [(1, 10), (2, 10), (3, 0)]

    (tmp_path / "mine/routing.json").write_text("{")
    assert "routing.json is damaged" in listed()
