"""Versions of a model that can be told apart by their answers."""

import json
import shutil

from tests.support.processes import ROOT

SOURCE = ROOT / "model_store/asl-digits/1"


def write_version(folder):
    """Its labels end in its number, so an answer shows which files really gave it."""
    shutil.copytree(SOURCE, folder, dirs_exist_ok=True)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["labels"] = [each if each == "none" else f"{each}@{folder.name}" for each in manifest["labels"]]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder
