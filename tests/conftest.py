import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import signserve
from tests.strict import sitecustomize
from tests.support.drawing import draw_hand, encoded
from tests.support.processes import MEDIAPIPE_PYTHON, ROOT, serving

pytest.register_assert_rewrite("tests.support.answers")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure(config):
    for category in sitecustomize.CATEGORIES:
        config.addinivalue_line("filterwarnings", f"error::{category.__name__}:{sitecustomize.OUR_MODULES}")


@pytest.fixture(scope="session", autouse=True)
def strict_children():
    """Makes deprecation warnings errors in the servers and commands that the tests start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def cache_dir(pytestconfig):
    """Kept between runs, so that only the first converts the bundled networks."""
    folder = pytestconfig.cache.mkdir("signserve")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SIGNSERVE_")]:
            patch.delenv(name)
        patch.setenv("SIGNSERVE_CACHE_DIR", str(folder))
        # Whatever the machine's cores, unless a test asks for more.
        patch.setenv("SIGNSERVE_WORKERS", "1")
        yield folder


@pytest.fixture(scope="session")
def server(cache_dir):
    with serving() as client:
        yield client


@pytest.fixture(scope="session")
def recognizer(cache_dir):
    return signserve.Recognizer("asl-alphabet")


@pytest.fixture(scope="session")
def exact_recognizer(cache_dir):
    return signserve.Recognizer("asl-alphabet", shortcuts=False)


@pytest.fixture(scope="session")
def predict(server):
    def post(body=None, json=None, files=None, **query):
        response = server.post("/v1/predict", content=body, json=json, files=files, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    return post


@pytest.fixture(scope="session")
def photo():
    """The JPEG of a pose."""
    return cache(lambda pose: encoded(draw_hand(pose), quality=92))


@pytest.fixture
def store(tmp_path):
    """A function that copies the bundled model into a new store, and returns the copy's folder."""

    def add(name, version):
        return shutil.copytree(ROOT / "model_store/asl-alphabet/1", tmp_path / "store" / name / str(version))

    add.path = tmp_path / "store"
    return add


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SIGN_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("no real pictures; SIGN_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def mediapipe():
    if not MEDIAPIPE_PYTHON.exists():
        pytest.skip("`make test-long` installs MediaPipe")
