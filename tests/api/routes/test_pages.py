import asyncio
import mimetypes

from signserve.api.routes.pages import static_file
from tests.support.processes import ROOT

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def test_the_systems_table_of_types_is_not_trusted(monkeypatch):
    mimetypes.init()
    for suffix in TYPES:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    for path in (ROOT / "service/signserve/api/static").iterdir():
        assert asyncio.run(static_file(path.name)).media_type == TYPES[path.suffix]
