"""Rewrites the files that are generated from the code: the OpenAPI document, and the manual's tables of settings."""

import json
from pathlib import Path

from signserve.api.app import create_app
from signserve.api.service import Service
from signserve.settings import Settings

ROOT = Path(__file__).parents[1]
SETTINGS_PAGE = ROOT / "docs/reference/settings.md"
_MARKER = "<!-- `make reference` writes the rest of this page from settings.py. -->\n"


def settings_page() -> str:
    """Return the manual's page of settings, with its tables made anew."""
    lines = [SETTINGS_PAGE.read_text("utf-8").partition(_MARKER)[0] + _MARKER.rstrip()]
    for heading, names in Settings.groups().items():
        lines += ["", f"## {heading}", "", "| Option | Default | Meaning |", "| --- | --- | --- |"]
        for name in names:
            description = Settings.model_fields[name].description
            lines.append(f"| `--{name.replace('_', '-')}` | {Settings.shown_default(name)} | {description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    document = create_app(Service(Settings(device="cpu"))).openapi()
    (ROOT / "openapi/openapi.json").write_text(json.dumps(document, indent=2) + "\n")
    SETTINGS_PAGE.write_text(settings_page(), "utf-8")
