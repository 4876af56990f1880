import pytest

from tests.support.drawing import draw_hand, encoded
from tests.training.people import PEOPLE, photograph


@pytest.fixture(scope="session")
def signs(tmp_path_factory, recognizer):
    root = tmp_path_factory.mktemp("signs")
    for person in PEOPLE:
        photograph(root / person, person)
    (root / "ann/B/.DS_Store").write_bytes(b"clutter")
    (root / "ann/B/broken.jpg").write_bytes(b"\xff\xd8")
    (root / "cy/B/empty-wall.png").write_bytes(encoded(draw_hand("B", wrist=(5, 5)), "PNG"))
    return root
