"""Khotimah et al.'s scaling, three-group rule, and genetic choice of each group's measures."""

import numpy as np
import pygad
import torch
from tqdm import tqdm

from signserve.networks.papers.rule_groups import memberships
from signserve.runtime import Array
from signserve.training.fitting import Fitter, TrainingTask
from signserve.training.recipe import Search
from signserve.training.search.trials import Options, Trials

_GROUPS = 3
_INITIAL_SHARE, _MUTATION_RATE = 0.7, 0.08
# What a group of the wrong size costs a test, beside the letters that it splits.
_IMBALANCE_COST = 0.2
# In standard deviations of a measure.
_WOBBLE = 0.2
_THRESHOLD_QUANTILES = np.linspace(0.1, 0.9, 33)

type Test = tuple[int, int, float]


def search_genetically(fitter: Fitter, task: TrainingTask, rows: Array, search: Search) -> Options:
    """Return the options of a `rule-groups-v1` network: its ranges, its rule and each group's measures."""
    (measures,) = task.inputs
    ranges = {"low": measures[rows].min(axis=0).tolist(), "high": measures[rows].max(axis=0).tolist()}
    rule = _derive_rule(measures[rows], fitter.examples.targets[rows])
    trials = Trials(fitter, rows, search.steps)

    def select(member: Array, title: str) -> list[int]:
        def fitness(_: object, genes: Array, __: int) -> float:
            alone = {**ranges, "rule": [], "selected": [np.flatnonzero(genes).tolist()]}
            return -trials.error(task, alone, among=member)

        # It starts from most measures, and once from all, so that selecting does no worse than not selecting.
        population = (
            np.random.default_rng(fitter.recipe.seed).random((search.population, measures.shape[1])) < _INITIAL_SHARE
        )
        population[0] = True
        with tqdm(total=search.generations, desc=title, unit="generation") as progress:
            evolution = pygad.GA(
                num_generations=search.generations,
                num_parents_mating=search.population // 2,
                fitness_func=fitness,
                initial_population=population.astype(int).tolist(),
                gene_space=[0, 1],
                gene_type=int,
                crossover_type="uniform",
                mutation_probability=_MUTATION_RATE,
                on_generation=lambda _: progress.update(),
                random_seed=fitter.recipe.seed,
                suppress_warnings=True,
            )
            evolution.run()
        best: list[int] = np.flatnonzero(evolution.best_solution(evolution.last_generation_fitness)[0]).tolist()
        return best

    members = [column.numpy()[:, 0] > 0 for column in memberships(torch.tensor(measures), rule)]
    selected = [select(member, f"Choosing measures for group {number}") for number, member in enumerate(members, 1)]
    return {**ranges, "rule": [list(test) for test in rule], "selected": selected}


def _derive_rule(measures: Array, targets: Array) -> list[Test]:
    """Return tests that each set apart their share of the hands, while splitting as few letters as they can."""
    rule: list[Test] = []
    for remaining in range(_GROUPS, 1, -1):
        tests = [
            (measure, side, threshold)
            for measure, column in enumerate(measures.T)
            for threshold in np.quantile(column, _THRESHOLD_QUANTILES).tolist()
            for side in (1, -1)
        ]
        margins = [side * (measures[:, measure] - threshold) for measure, side, threshold in tests]
        # A hand close to the threshold counts partly on each side, since the next picture of it may fall on either.
        wobbles = _WOBBLE * measures.std(axis=0) + 1e-9
        passing = [(1 + np.tanh(each / wobbles[test[0]])) / 2 for each, test in zip(margins, tests, strict=True)]
        costs = [_split_share(each, targets) + _IMBALANCE_COST * abs(each.mean() - 1 / remaining) for each in passing]
        best = int(np.argmin(costs))
        rule.append(tests[best])
        measures, targets = measures[margins[best] <= 0], targets[margins[best] <= 0]
    return rule


def _split_share(passing: Array, targets: Array) -> float:
    """Return the share of hands that go the other way from most of their letter."""
    passed, everyone = np.bincount(targets, passing), np.bincount(targets)
    return float(np.minimum(passed, everyone - passed).sum() / len(targets))
