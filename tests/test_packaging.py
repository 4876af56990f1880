import subprocess
import sys

import pytest

from tests.support.processes import ROOT, serving


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments), "--no-deps"], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_serves(server, photo, tmp_path, source):
    if source == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    pip("install", requirement, "--target", tmp_path / "site")
    # Only this copy has the renamed model, so an answer cannot come from the checkout.
    bundled = tmp_path / "site/signserve/bundled"
    (bundled / "asl-alphabet").rename(bundled / "installed")

    with serving(cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}) as client:
        assert client.post("/v1/models/installed/predict", content=photo("L")).json()["label"] == "L"
    assert (tmp_path / "site/signserve/training/recipes/landmarks.toml").is_file()


def test_the_bundled_models_are_small():
    assert sum(path.stat().st_size for path in (ROOT / "model_store").rglob("*")) < 16_000_000
    assert sum(path.stat().st_size for path in (ROOT / "model_store/asl-alphabet/1").iterdir()) <= 6_000_000
    assert sum(path.stat().st_size for path in (ROOT / "model_store/isl-emergency/1").iterdir()) <= 5_000_000
