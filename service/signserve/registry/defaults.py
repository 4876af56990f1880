"""Chooses the models that answer requests which name none."""

from contextlib import suppress

from signserve.errors import CheckpointError, SetupError
from signserve.settings import Settings
from signserve.store.checkpoint import StoredVersion
from signserve.store.manifest import Kind
from signserve.store.repository import look_up
from signserve.store.routing import preferred_versions

_USUAL: dict[Kind, str] = {"image": "asl-alphabet", "clip": "isl-emergency"}


def choose_defaults(stored: dict[str, list[StoredVersion]], settings: Settings) -> dict[Kind, str]:
    """Return the default model for images and for clips, from the settings or else from what is stored."""

    def usual(kind: Kind) -> str | None:
        if _USUAL[kind] in stored and _kind(stored[_USUAL[kind]]) in (kind, None):
            return _USUAL[kind]
        return next((name for name, versions in stored.items() if _kind(versions) == kind), None)

    image = settings.default_image_model or usual("image") or next(iter(stored))
    # An image model reads a clip as fingerspelling.
    clip = settings.default_clip_model or usual("clip") or image
    look_up(stored, clip)
    name, version = look_up(stored, image)
    if settings.default_image_model and _kind([version] if version else stored[name]) == "clip":
        raise SetupError(f"--default-image-model: {image} reads only clips.")
    return {"image": image, "clip": clip}


def _kind(versions: list[StoredVersion]) -> Kind | None:
    for version in reversed(preferred_versions(versions)):
        with suppress(CheckpointError):
            return version.read_manifest().kind
    return None
