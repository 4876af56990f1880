"""Atom Search Optimisation (Zhao, Wang and Zhang, 2019) over the autoencoder of ASODCAE-SLR."""

import math
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
from numpy.random import Generator
from torch import nn
from tqdm import tqdm

from signserve.networks.papers.autoencoder import CapsuleAutoencoder
from signserve.runtime import Array
from signserve.training.fitting import Fitter, TrainingTask
from signserve.training.recipe import Search
from signserve.training.search.trials import Options, Trials

# The authors' depth and multiplier weights, and their bounds on the scaled distance between two atoms.
_DEPTH, _MULTIPLIER = 50, 0.2
_NEAREST, _FURTHEST = 1.1, 1.24


def search_atoms(fitter: Fitter, task: TrainingTask, rows: Array, search: Search) -> Options:
    """Return the options of a `capsule-autoencoder-v1` network that the search found best."""
    trials = Trials(fitter, rows, search.steps)
    # The capsules do not depend on the autoencoder, so one fitting serves every candidate.
    network = fitter.fit(task, trials.fitting_rows, "Capsules for the search").classifier.encoders[0]
    capsules = fitter.outputs(
        cast(CapsuleAutoencoder, network).capsules, task.inputs, np.arange(len(fitter.examples.targets))
    )
    alone = TrainingTask(
        [{**task.networks[0], "name": "autoencoder-v1"}], [capsules], [nn.Identity()], task.fitting, in_bf16=False
    )

    def options_at(place: Array) -> Options:
        return {
            name: round(low + share * (high - low), None if isinstance(low + high, int) else 3)
            for share, (name, (low, high)) in zip(place.tolist(), search.ranges.items(), strict=True)
        }

    rounds = minimise(
        lambda place: trials.error(alone, options_at(place)),
        len(search.ranges),
        search.population,
        search.generations,
        np.random.default_rng(fitter.recipe.seed),
    )
    *_, best = tqdm(rounds, "Atom search", search.generations, unit="round")
    return options_at(best)


def minimise(
    cost: Callable[[Array], float], dimensions: int, atoms: int, rounds: int, random: Generator
) -> Iterator[Array]:
    """Search the unit cube for the lowest cost, and yield the best place so far after each round."""
    places, velocities = random.random((atoms, dimensions)), random.uniform(-0.5, 0.5, (atoms, dimensions))
    best, lowest = places[0], math.inf
    for number in range(rounds):
        costs = np.array([cost(place) for place in places])
        if costs.min() < lowest:
            best, lowest = places[costs.argmin()], costs.min()
        yield best
        masses = np.exp(-(costs - costs.min()) / max(np.ptp(costs), 1e-12))
        progress = (number + 1) / rounds
        neighbours = places[costs.argsort()[: round(atoms - (atoms - 2) * math.sqrt(progress))]]
        pulls = _DEPTH * (1 - number / rounds) ** 3 * _interactions(places, neighbours, progress, random)
        forces = math.exp(-20 * progress) * (pulls + _MULTIPLIER * (best - places))
        velocities = random.random(places.shape) * velocities + forces / (masses / masses.sum())[:, None]
        places = places + velocities
        # An atom that leaves the cube comes back anywhere in it.
        places = np.where((places < 0) | (places > 1), random.random(places.shape), places)


def _interactions(places: Array, neighbours: Array, progress: float, random: Generator) -> Array:
    """Return the Lennard-Jones forces, which repel near atoms and attract far ones."""
    towards = neighbours - places[:, None]
    distances = np.linalg.norm(towards, axis=2, keepdims=True) + 1e-12
    scales = np.linalg.norm(places - neighbours.mean(axis=0), axis=1)[:, None, None] + 1e-12
    scaled = np.clip(distances / scales, _NEAREST + 0.1 * math.sin(math.pi / 2 * progress), _FURTHEST)
    forces: Array = (random.random(towards.shape) * (scaled**-7 - 2 * scaled**-13) * towards / distances).sum(axis=1)
    return forces
