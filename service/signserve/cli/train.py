"""The commands `signserve train` and `signserve recipes`."""

from typing import Annotated

from typer import Context, Option

from signserve.cli.options import Data, Replace, given_settings


def train(
    context: Context,
    data: Data,
    name: Annotated[str, Option(description="The model to add a version to.")],
    recipe: Annotated[str, Option(metavar="NAME|FILE", description="See `signserve recipes`.")] = "default",
    backbone: Annotated[
        list[str] | None,
        Option(metavar="NAME", description="Replace the recipe's backbone. Give one for each that it has."),
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        Option(metavar="GROUP", description="Keep a group out of everything, and score on it. It may hold a *."),
    ] = None,
    replace: Replace = False,
) -> None:
    """Train a model and store it as a new version."""
    from signserve.library import training

    trained = training.train(
        data,
        name,
        recipe=recipe,
        backbone=backbone or (),
        hold_out=hold_out or (),
        replace=replace,
        **given_settings(context),
    )
    print(trained.evaluation.table(), trained.method, sep="\n\n", end="\n\n")
    print(f"Stored {trained.version} in {trained.version.folder}")


def recipes() -> None:
    """List the recipes that `train` knows by name."""
    from signserve.training.recipe import DEFAULT_RECIPE, load_recipe, shipped_recipes

    print(f"{DEFAULT_RECIPE:<24}Whichever of clips, two-hands, landmarks and landmarks-pixels suits the data.")
    for name in shipped_recipes():
        print(f"{name:<24}{load_recipe(name).description}")
