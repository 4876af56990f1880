"""`signserve evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from signserve.cli.options import AsJson, CacheDir, Data, Device, ModelStore, Shortcuts


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="NAME or NAME:VERSION.")],
    data: Data,
    against: Annotated[str | None, Option(metavar="MODEL", help="Compare with this model or version.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report with charts and mistakes.")] = None,
    skip_label: Annotated[list[str] | None, Option(metavar="LABEL", help="Leave a label's files out.")] = None,
    as_json: AsJson = False,
    model_store: ModelStore = None,
    device: Device = None,
    shortcuts: Shortcuts = None,
    cache_dir: CacheDir = None,
) -> None:
    """Score a model on labelled pictures or clips. A missed hand counts as wrong."""
    from signserve.recognition.recognizer import Recognizer
    from signserve.store.manifest import NONE_LABEL
    from signserve.training.analysis import Analysis, Comparison
    from signserve.training.dataset import find_samples
    from signserve.training.evaluation import outcomes_of
    from signserve.training.report import write_report

    skipped = skip_label or []
    samples = [sample for folder in data for sample in find_samples(folder) if sample.label not in skipped]
    settings = {"model_store": model_store, "device": device, "shortcuts": shortcuts, "cache_dir": cache_dir}
    recognizer = Recognizer(model, **settings)
    other = Recognizer(against, **settings).model if against else None
    if foreign := {sample.label for sample in samples} - {*recognizer.labels, NONE_LABEL}:
        print(f"Not scored, since {model} lacks them: {', '.join(sorted(foreign))}", file=sys.stderr)
    known = [sample for sample in samples if sample.label not in foreign]

    outcomes = outcomes_of(recognizer.model, known, recognizer.pipeline)
    analysis = Analysis.of_model(recognizer.model.identity, outcomes)
    if other:
        analysis.against = Comparison.of(outcomes, other.identity, outcomes_of(other, known, recognizer.pipeline))
    print(analysis.model_dump_json() if as_json else analysis.text())
    if report:
        write_report(report, analysis, outcomes, recognizer.model.manifest, recognizer.pipeline)
