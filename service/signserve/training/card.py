"""Writes the model card that is stored with each version."""

from signserve.evaluation.scores import Evaluation
from signserve.store.manifest import Manifest
from signserve.training.recipe import Recipe


def model_card(name: str, manifest: Manifest, recipe: Recipe, evaluation: Evaluation, method: str) -> str:
    """Return a version's card, as Markdown."""
    branches = "\n".join(
        f"| {branch.name} | `{branch.feature.name}` | `{branch.network.options.get('backbone', branch.network.name)}` |"
        for branch in manifest.branches
    )
    calibrations = "\n".join(
        f"| {', '.join(each.voters)} | {each.temperature} | {each.threshold} |" for each in manifest.calibrations
    )
    return (
        f"""\
# {name}

{recipe.description}

Labels: {" ".join(manifest.signs)}

## Accuracy

{method}

{evaluation.table()}

## Networks

Fusion: {manifest.fusion}.

| Branch | Feature | Network |
| --- | --- | --- |
{branches}

| Answering with | Temperature | `ok` above |
| --- | --- | --- |
{calibrations}

{recipe.card}""".rstrip()
        + "\n"
    )
