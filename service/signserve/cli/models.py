"""`signserve models`: looking at the store, routing its versions, and adding to it without training."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from signserve.cli.options import CacheDir, Device, ModelStore
from signserve.errors import CheckpointError, SetupError

if TYPE_CHECKING:
    from signserve.store.checkpoint import StoredVersion

app = Typer(no_args_is_help=True)


@app.callback()
def overview() -> None:
    """Look at the model store, promote a version, or import one."""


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
    from signserve.store.routing import default_candidates, read_routing

    versions = _versions(model_store, model)
    version = versions[0] if ":" in model else default_candidates(versions, read_routing(versions))[0]
    print(version.read_manifest().model_dump_json(indent=2))


@app.command()
def promote(
    model: Annotated[str, Argument(metavar="NAME:VERSION")],
    share: Annotated[
        float | None, Option(help="Give it only this fraction of the traffic, beside the present default.")
    ] = None,
    model_store: ModelStore = None,
) -> None:
    """Make a version the default, or a canary. Running servers follow within seconds."""
    from signserve.settings import Settings
    from signserve.store import routing
    from signserve.store.repository import Repository, look_up

    repository = Repository.for_reading(Settings.from_options(model_store=model_store).model_store)
    name, version = look_up(repository.models(), model)
    if not version:
        raise SetupError(f"Name the version too, as in {name}:1.")
    if share is not None and not 0 <= share <= 1:
        raise SetupError("--share is a fraction from 0 to 1, such as 0.1.")
    if not (versions := repository.own_versions(name)):
        raise SetupError(f"{name} is bundled, and not in the store. Name yours with --model-store.")
    written = routing.promote(versions, version, share)
    canary = f", and {written.canary.share:.0%} of its requests by {version}" if written.canary else ""
    print(f"{name} is now answered by version {written.default}{canary}.")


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


@app.command("import")
def import_model(
    context: Context,
    weights: Annotated[Path, Argument(metavar="FILE", help="A state dict, as .pt or .safetensors.")],
    name: Annotated[str, Option(help="The model to add a version to.")],
    architecture: Annotated[str, Option(help="Its name in timm or torchvision, such as resnet18.")],
    labels: Annotated[Path, Option(metavar="FILE", help="One on each line, in the order of the outputs.")],
    library: Annotated[str | None, Option(metavar="timm|torchvision", help="Default: the first that fits.")] = None,
    size: Annotated[int, Option(help="The side of its input, in pixels.")] = 224,
    margin: Annotated[float, Option(help="The crop's side over the hand's.")] = 1.35,
    mean: Annotated[str, Option(metavar="R,G,B", help="Of levels from 0 to 1.")] = "0.485,0.456,0.406",
    std: Annotated[str, Option(metavar="R,G,B")] = "0.229,0.224,0.225",
    threshold: Annotated[float, Option(help="The probability above which an answer is ok.")] = 0.8,
    model_store: ModelStore = None,
    device: Device = None,
    cache_dir: CacheDir = None,
) -> None:
    """Make a version from your own timm or torchvision classifier of hand crops."""
    from signserve.settings import Settings
    from signserve.training.importing import import_classifier

    settings = Settings.from_options(model_store=model_store, device=device, cache_dir=cache_dir)
    options = context.params | {"mean": mean.split(","), "std": std.split(",")}
    version = import_classifier(weights, labels, name, options, settings)
    print(f"Stored {version} in {version.folder}")


def _versions(model_store: Path | None, reference: str | None) -> list["StoredVersion"]:
    from signserve.settings import Settings
    from signserve.store.repository import Repository, look_up

    models = Repository.for_reading(Settings.from_options(model_store=model_store).model_store).models()
    if reference is None:
        return [version for versions in models.values() for version in versions]
    name, version = look_up(models, reference)
    return [version] if version else models[name]
