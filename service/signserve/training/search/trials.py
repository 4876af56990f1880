"""What the searches share: fitting a candidate briefly, and judging it on examples that it did not see."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from signserve.errors import DataError
from signserve.runtime import Array
from signserve.training.fitting import Fitter, TrainingTask

type Options = dict[str, Any]


class Trials:
    """Scores a search's candidates on a split of the training rows, so that it sees none that calibrate or score."""

    def __init__(self, fitter: Fitter, rows: Array, steps: int) -> None:
        self._fitter = fitter
        self._steps = steps
        examples, random = fitter.examples, np.random.default_rng(fitter.recipe.seed)
        # People where there are several, and else files, each with its augmented views.
        units = examples.groups if len(set(examples.groups[rows])) > 1 else np.cumsum(~examples.augmented)
        distinct = random.permutation(np.unique(units[rows]))
        if len(distinct) < 2:
            raise DataError("The search needs more pictures with a hand.")
        judging = np.isin(units[rows], distinct[: max(1, len(distinct) // 4)])
        self.fitting_rows, self.judging_rows = rows[~judging], rows[judging]

    def error(self, task: TrainingTask, options: Options, among: Array | None = None) -> float:
        """Fit a candidate briefly, and return its share of wrong answers. `among` is a mask of the examples to use."""
        fitting, judging = (
            rows if among is None else rows[among[rows]] for rows in (self.fitting_rows, self.judging_rows)
        )
        if not (len(fitting) and len(judging)):
            return 1
        brief = task.fitting.model_copy(update={"steps": self._steps})
        candidate = with_options(task, options)._replace(fitting=brief)
        logits = self._fitter.outputs(self._fitter.fit(candidate, fitting).classifier, task.inputs, judging)
        targets = self._fitter.examples.targets[judging]
        loss = functional.cross_entropy(torch.from_numpy(logits), torch.from_numpy(targets)).item()
        # The loss only breaks ties, of which a small set has many.
        return float((logits.argmax(axis=1) != targets).mean()) + loss / (1 + loss) / len(judging)


def with_options(task: TrainingTask, options: Options) -> TrainingTask:
    """Return a task with its one network's options changed."""
    (network,) = task.networks
    return task._replace(networks=[{**network, "options": network["options"] | options}])
