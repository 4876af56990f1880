"""`signserve train` and `recipes`."""

from typing import Annotated

from typer import Option

from signserve.cli.options import CacheDir, Data, Device, ModelStore

_CHOSEN_FOR_THE_DATA = "default"


def train(
    data: Data,
    name: Annotated[str, Option(help="The model to add a version to.")],
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="See `signserve recipes`.")] = _CHOSEN_FOR_THE_DATA,
    backbone: Annotated[
        list[str] | None, Option(metavar="NAME", help="Replace the recipe's backbone. Give one for each that it has.")
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        Option(metavar="GROUP", help="Keep a group out of everything, and score on it. It may hold a *."),
    ] = None,
    model_store: ModelStore = None,
    device: Device = None,
    cache_dir: CacheDir = None,
) -> None:
    """Train a model and store it as a new version."""
    from signserve.settings import Settings
    from signserve.training import trainer

    settings = Settings.from_options(model_store=model_store, device=device, cache_dir=cache_dir)
    named = None if recipe == _CHOSEN_FOR_THE_DATA else recipe
    trained = trainer.train(data, name, named, backbone or [], hold_out or [], settings)
    print(trained.evaluation.table(), trained.method, sep="\n\n", end="\n\n")
    print(f"Stored {trained.version} in {trained.version.folder}")


def recipes() -> None:
    """List the recipes that `train` knows by name."""
    from signserve.training.recipe import load_recipe, shipped_recipes

    print(f"{_CHOSEN_FOR_THE_DATA:<24}Whichever of clips, two-hands, landmarks and landmarks-pixels suits the data.")
    for name in shipped_recipes():
        print(f"{name:<24}{load_recipe(name).description}")
