"""Rewrites the tables on the manual's page of settings from `signserve.settings`."""

from pathlib import Path

from signserve.settings import Settings

SETTINGS_PAGE = Path(__file__).parents[1] / "docs/reference/settings.md"
_MARKER = "<!-- `make settings-page` writes the rest of this page from settings.py. -->\n"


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
    SETTINGS_PAGE.write_text(settings_page(), "utf-8")
