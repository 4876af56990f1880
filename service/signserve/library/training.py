"""`train` and `evaluate`. They import their work when called, since it needs torch and the `train` extra."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from signserve.settings import Settings

if TYPE_CHECKING:
    from signserve.evaluation.analysis import Analysis
    from signserve.training.trainer import TrainingResult

type AnyPath = str | os.PathLike[str]


def train(
    data: AnyPath | Iterable[AnyPath],
    name: str,
    *,
    recipe: AnyPath = "default",
    backbone: str | Iterable[str] = (),
    hold_out: str | Iterable[str] = (),
    replace: bool = False,
    model_store: AnyPath | None = None,
    device: str | None = None,
    cache_dir: AnyPath | None = None,
) -> "TrainingResult":
    """Train a model on folders of labelled pictures or clips, and store it as the next version of `name`.

    The arguments are those of `signserve train`. It returns the stored `version`, its `evaluation`, and the `method`
    by which that was measured.
    """
    from signserve.training import trainer

    settings = Settings.from_options(model_store=model_store, device=device, cache_dir=cache_dir)
    return trainer.train(
        _paths(data), name, os.fspath(recipe), _listed(backbone), _listed(hold_out), settings, replace=replace
    )


def evaluate(
    model: str,
    data: AnyPath | Iterable[AnyPath],
    *,
    against: str | None = None,
    report: AnyPath | None = None,
    skip_label: str | Iterable[str] = (),
    model_store: AnyPath | None = None,
    device: str | None = None,
    shortcuts: bool | None = None,
    cache_dir: AnyPath | None = None,
) -> "Analysis":
    """Score a model on folders of labelled pictures or clips. A missed hand counts as wrong.

    The arguments are those of `signserve evaluate`. It returns the figures that `--json` prints, such as `top1`.
    """
    from signserve.training import evaluator

    settings = Settings.from_options(model_store=model_store, device=device, shortcuts=shortcuts, cache_dir=cache_dir)
    report_file = Path(report) if report else None
    return evaluator.evaluate(model, _paths(data), against, report_file, _listed(skip_label), settings)


def _paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(each) for each in given]


def _listed(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
