"""Rewrites openapi/openapi.json from the application."""

import json
from pathlib import Path

from signserve.api.app import create_app
from signserve.api.service import Service
from signserve.settings import Settings

document = create_app(Service(Settings(device="cpu"))).openapi()
(Path(__file__).parents[1] / "openapi/openapi.json").write_text(json.dumps(document, indent=2) + "\n")
