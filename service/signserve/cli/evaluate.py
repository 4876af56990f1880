"""The command `signserve evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from signserve.cli.options import AsJson, Data, given_settings


def evaluate(
    context: Context,
    model: Annotated[str, Argument(metavar="MODEL", description="NAME or NAME:VERSION.")],
    data: Data,
    against: Annotated[str | None, Option(metavar="MODEL", description="Compare with this model or version.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", description="Write a report with charts and mistakes.")
    ] = None,
    skip_label: Annotated[list[str] | None, Option(metavar="LABEL", description="Leave a label's files out.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled pictures or clips. A missed hand counts as wrong."""
    from signserve.library import training

    analysis = training.evaluate(
        model, data, against=against, report=report, skip_label=skip_label or (), **given_settings(context)
    )
    print(analysis.model_dump_json() if as_json else analysis.text())
