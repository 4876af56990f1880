"""Works through a data set on every core, with a progress bar and a warning for each troublesome file."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from tqdm import tqdm

from signserve.recognition.pipeline import Pipeline
from signserve.store.manifest import NONE_LABEL
from signserve.training.data.dataset import Sample
from signserve.training.data.names import may_mean_no_hand


@cache
def warn_once(message: str) -> None:
    """Print a warning only once, although a run reads each file to choose a recipe, to train and to score."""
    tqdm.write(message, sys.stderr)


def warn_no_hand(sample: Sample) -> None:
    """Warn that a sample shows no hand, unless it is auxiliary or an example of no sign."""
    if not (sample.auxiliary or sample.label == NONE_LABEL or may_mean_no_hand(sample.label)):
        warn_once(f"No hand was found in {sample.path}")


def parallel_map[Job, Answer](
    work: Callable[[Job], Answer], jobs: Sequence[Job], title: str, pipeline: Pipeline
) -> Iterator[Answer]:
    """Yield the result of `work` for each job, in order, computed on every core."""
    pool = ThreadPoolExecutor(pipeline.runtime.concurrency)
    try:
        yield from tqdm(pool.map(work, jobs), title, len(jobs), unit="file", mininterval=1, disable=not jobs)
    finally:
        pool.shutdown(cancel_futures=True)
