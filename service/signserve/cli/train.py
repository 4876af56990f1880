"""`signserve train`, `evaluate` and `recipes`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from signserve.cli.options import AsJson, CacheDir, DetectorName, Device, ModelStore

Data = Annotated[list[Path], Argument(metavar="DATA...", help="Folders of <label>/<file> or <group>/<label>/<file>.")]


def train(
    data: Data,
    name: Annotated[str, Option(help="The model to add a version to.")],
    recipe: Annotated[
        str, Option(metavar="NAME|FILE", help="See `signserve recipes`. For clips, `default` means `clips`.")
    ] = "default",
    hold_out: Annotated[
        list[str] | None, Option(metavar="GROUP", help="Keep a group out of everything, and score on it.")
    ] = None,
    model_store: ModelStore = None,
    device: Device = None,
    detector: DetectorName = None,
    cache_dir: CacheDir = None,
) -> None:
    """Train a model and store it as a new version."""
    from signserve.settings import Settings
    from signserve.training import trainer
    from signserve.training.dataset import mostly_clips
    from signserve.training.recipe import load_recipe

    settings = Settings.from_options(model_store=model_store, device=device, detector=detector, cache_dir=cache_dir)
    if recipe == "default" and mostly_clips(data):
        recipe = "clips"
    trained = trainer.train(data, name, load_recipe(recipe), hold_out or [], settings)
    print(trained.evaluation.table(), trained.method, sep="\n\n", end="\n\n")
    print(f"Stored {trained.version} in {trained.version.folder}")


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="NAME or NAME:VERSION.")],
    data: Data,
    skip_label: Annotated[list[str] | None, Option(metavar="LABEL", help="Leave a label's files out.")] = None,
    as_json: AsJson = False,
    model_store: ModelStore = None,
    device: Device = None,
    detector: DetectorName = None,
    cache_dir: CacheDir = None,
) -> None:
    """Score a model on labelled pictures or clips. A missed hand counts as wrong."""
    from signserve.recognition.recognizer import Recognizer
    from signserve.store.manifest import NONE_LABEL
    from signserve.training.dataset import find_samples
    from signserve.training.evaluation import Evaluation, outcomes_of

    skipped = skip_label or []
    samples = [sample for folder in data for sample in find_samples(folder) if sample.label not in skipped]
    recognizer = Recognizer(model, model_store=model_store, device=device, detector=detector, cache_dir=cache_dir)
    if foreign := {sample.label for sample in samples} - {*recognizer.labels, NONE_LABEL}:
        print(f"Not scored, since {model} lacks them: {', '.join(sorted(foreign))}", file=sys.stderr)
    known = [sample for sample in samples if sample.label not in foreign]
    evaluation = Evaluation.by_group(outcomes_of(recognizer.model, known, recognizer.pipeline))
    print(evaluation.model_dump_json() if as_json else evaluation.table())


def recipes() -> None:
    """List the recipes that `train` knows by name."""
    from signserve.training.recipe import load_recipe, shipped_recipes

    for name in shipped_recipes():
        print(f"{name:<24}{load_recipe(name).description}")
