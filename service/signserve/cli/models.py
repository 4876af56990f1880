"""`signserve models`: the store, without loading anything."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Typer

from signserve.cli.options import ModelStore
from signserve.errors import CheckpointError

if TYPE_CHECKING:
    from signserve.store.checkpoint import StoredVersion

app = Typer(help="Look at the model store.", no_args_is_help=True)


@app.command("list")
def list_models(model_store: ModelStore = None) -> None:
    """One line for each version."""
    for version in _versions(model_store, None):
        try:
            manifest = version.read_manifest()
        except CheckpointError as error:
            print(f"{version}  {error}")
            continue
        score = f", top-1 {manifest.accuracy.top1:.1%}" if manifest.accuracy else ""
        if manifest.accuracy and manifest.accuracy.unseen_signers:
            score += " on unseen signers"
        print(f"{version}  {'bundled' if version.bundled else 'store'}, {len(manifest.signs)} signs{score}")


@app.command()
def show(model: Annotated[str, Argument(metavar="NAME[:VERSION]")], model_store: ModelStore = None) -> None:
    """Print a version's manifest."""
    from signserve.store.repository import default_candidates

    versions = _versions(model_store, model)
    version = versions[0] if ":" in model else default_candidates(versions)[0]
    print(version.read_manifest().model_dump_json(indent=2))


@app.command()
def verify(
    model: Annotated[str | None, Argument(metavar="[NAME[:VERSION]]")] = None, model_store: ModelStore = None
) -> None:
    """Check manifests and hashes. Exits with 1 if any is wrong."""
    failed = False
    for version in _versions(model_store, model):
        try:
            version.read()
            print(f"{version}  ok")
        except CheckpointError as error:
            failed = True
            print(f"{version}  {error}")
    raise Exit(int(failed))


def _versions(model_store: Path | None, reference: str | None) -> list["StoredVersion"]:
    from signserve.settings import Settings
    from signserve.store.repository import Repository, look_up

    models = Repository.for_reading(Settings.from_options(model_store=model_store).model_store).models()
    if reference is None:
        return [version for versions in models.values() for version in versions]
    name, version = look_up(models, reference)
    return [version] if version else models[name]
