"""The `signserve models` commands, which inspect the store, route its versions and import classifiers."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from signserve.cli.options import AsJson, Replace, given_settings, with_settings
from signserve.errors import CheckpointError, SetupError

if TYPE_CHECKING:
    from signserve.store.checkpoint import StoredVersion
    from signserve.store.listing import ListedModel, ListedVersion
    from signserve.store.repository import Repository

_WITH_STORE = with_settings("model_store")

app = Typer(no_args_is_help=True)


@app.callback()
def overview() -> None:
    """Look at the model store, promote a version, or import one."""


@app.command("list", cls=_WITH_STORE)
def list_models(context: Context, as_json: AsJson = False) -> None:
    """List every version, and mark each model's default and canary."""
    from signserve.store.listing import ListedModel

    models = [ListedModel.of(versions) for versions in _repository(context).models().values()]
    if as_json:
        print(json.dumps({"models": [model.model_dump() for model in models]}, ensure_ascii=False))
        return
    for model in models:
        if model.error:
            print(f"{model.name}  {model.error}")
        for version in model.versions:
            print(f"{model.name}:{version.version}  {version.source}, {version.error or _summary(model, version)}")


@app.command(cls=_WITH_STORE)
def show(context: Context, model: Annotated[str, Argument(metavar="NAME[:VERSION]")]) -> None:
    """Print a version's manifest."""
    from signserve.store.routing import default_candidates, read_routing

    versions = _versions(context, model)
    version = versions[0] if ":" in model else default_candidates(versions, read_routing(versions))[0]
    print(version.read_manifest().model_dump_json(indent=2))


@app.command(cls=_WITH_STORE)
def promote(
    context: Context,
    model: Annotated[str, Argument(metavar="NAME:VERSION")],
    share: Annotated[
        float | None, Option(description="Give it only this fraction of the traffic, beside the present default.")
    ] = None,
) -> None:
    """Make a version the default, or a canary. Running servers follow within seconds."""
    from signserve.store import routing
    from signserve.store.repository import look_up

    repository = _repository(context)
    models = repository.models()
    name, version = look_up(models, model)
    if not version:
        raise SetupError(f"Name the version too, as in {name}:1.")
    if share is not None and not 0 <= share <= 1:
        raise SetupError("--share is a fraction from 0 to 1, such as 0.1.")
    if not repository.own_versions(name):
        raise SetupError(f"{name} is bundled, and not in the store. Name yours with --model-store.")
    written = routing.promote(models[name], version, share)
    canary = f", and {written.canary.share:.0%} of its requests by {version}" if written.canary else ""
    print(f"{name} is now answered by version {written.default}{canary}.")


@app.command(cls=_WITH_STORE)
def verify(context: Context, model: Annotated[str | None, Argument(metavar="[NAME[:VERSION]]")] = None) -> None:
    """Check manifests and hashes. Exits with 1 if any is wrong."""
    failed = False
    for version in _versions(context, model):
        try:
            version.read()
            print(f"{version}  ok")
        except CheckpointError as error:
            failed = True
            print(f"{version}  {error}")
    raise Exit(int(failed))


@app.command("import", cls=with_settings("model_store", "device", "cache_dir"))
def import_model(
    context: Context,
    weights: Annotated[Path, Argument(metavar="FILE", description="A state dict, as .pt or .safetensors.")],
    name: Annotated[str, Option(description="The model to add a version to.")],
    architecture: Annotated[str, Option(description="Its name in timm or torchvision, such as resnet18.")],
    labels: Annotated[Path, Option(metavar="FILE", description="One on each line, in the order of the outputs.")],
    library: Annotated[
        str | None, Option(metavar="timm|torchvision", description="Default: the first that fits.")
    ] = None,
    size: Annotated[int, Option(description="The side of its input, in pixels.")] = 224,
    margin: Annotated[float, Option(description="The crop's side over the hand's.")] = 1.35,
    mean: Annotated[str, Option(metavar="R,G,B", description="Of levels from 0 to 1.")] = "0.485,0.456,0.406",
    std: Annotated[str, Option(metavar="R,G,B")] = "0.229,0.224,0.225",
    threshold: Annotated[float, Option(description="The probability above which an answer is ok.")] = 0.8,
    replace: Replace = False,
) -> None:
    """Make a version from your own timm or torchvision classifier of hand crops."""
    from signserve.settings import Settings
    from signserve.training.importing import import_classifier

    settings = Settings.from_options(**given_settings(context))
    options = context.params | {"mean": mean.split(","), "std": std.split(",")}
    version = import_classifier(weights, labels, name, options, settings, replace=replace)
    print(f"Stored {version} in {version.folder}")


def _summary(model: "ListedModel", version: "ListedVersion") -> str:
    parts = [f"{len(version.labels)} signs"]
    if accuracy := version.accuracy:
        parts.append(f"top-1 {accuracy.top1:.1%}{' on unseen signers' if accuracy.unseen_signers else ''}")
    if version.version == model.default_version:
        parts.append("default")
    if model.canary and version.version == model.canary.version:
        parts.append(f"canary with {model.canary.share:.0%}")
    return ", ".join(parts)


def _repository(context: Context) -> "Repository":
    from signserve.settings import Settings
    from signserve.store.repository import Repository

    return Repository.for_reading(Settings.from_options(**given_settings(context)).model_store)


def _versions(context: Context, reference: str | None) -> list["StoredVersion"]:
    from signserve.store.repository import look_up

    models = _repository(context).models()
    if reference is None:
        return [version for versions in models.values() for version in versions]
    name, version = look_up(models, reference)
    return [version] if version else models[name]
