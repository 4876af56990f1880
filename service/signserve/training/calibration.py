"""Fits the temperature and the `uncertain` threshold to predictions on groups kept out of training."""

import numpy as np

from signserve.recognition.decision import calibrated, confidence, fuse
from signserve.runtime import Array
from signserve.store.manifest import NONE_LABEL, Calibration, Voter
from signserve.training.recipe import Recipe

# Bounded below because a small held-out set with no mistake in it would ask for certainty.
_TEMPERATURES = np.geomspace(0.4, 8, 200)
# An answer likelier wrong than right is never `ok`, and one right nine times in ten always is.
_THRESHOLDS = np.arange(50, 91) / 100
# Pictures of the people in training are nearly all read rightly, and would teach a certainty that strangers undo.
_LEAST_TEMPERATURE_WITHOUT_STRANGERS, _LEAST_THRESHOLD_WITHOUT_STRANGERS = 0.7, 0.7


def calibrate(
    recipe: Recipe, logits: dict[str, Array], targets: Array, labels: list[str], on_strangers: bool = True
) -> list[Calibration]:
    """One for all the voters and, if they differ, one for those that need no picture."""
    without_pixels = [voter for voter in recipe.voters if not voter.needs_pixels]
    panels = [recipe.voters, *([without_pixels] if 0 < len(without_pixels) < len(recipe.voters) else [])]
    return [_calibrate_panel(voters, recipe, logits, targets, labels, on_strangers) for voters in panels]


def _calibrate_panel(
    voters: list[Voter], recipe: Recipe, logits: dict[str, Array], targets: Array, labels: list[str], on_strangers: bool
) -> Calibration:
    fused = fuse([logits[voter.name] for voter in voters], [voter.weight for voter in voters])

    def surprise(temperature: float) -> float:
        return float(-np.log(calibrated(fused, temperature)[np.arange(len(targets)), targets] + 1e-9).mean())

    temperature = round(float(min(_TEMPERATURES, key=surprise)), 3)
    temperature = temperature if on_strangers else max(temperature, _LEAST_TEMPERATURE_WITHOUT_STRANGERS)
    probabilities = calibrated(fused, temperature)
    is_sign = np.array([label != NONE_LABEL for label in labels])
    sureness, right = confidence(probabilities[:, is_sign]), probabilities.argmax(axis=1) == targets
    signed = is_sign[targets]

    def good_enough(threshold: float) -> bool:
        ok = sureness > threshold
        precise = (ok & signed & right).sum() >= recipe.ok_precision * (ok & signed).sum()
        return bool(precise and (ok & ~signed).sum() <= recipe.most_none_ok * (~signed).sum())

    threshold = next(filter(good_enough, _THRESHOLDS), _THRESHOLDS[-1])
    threshold = threshold if on_strangers else max(threshold, _LEAST_THRESHOLD_WITHOUT_STRANGERS)
    return Calibration(voters=tuple(voter.name for voter in voters), temperature=temperature, threshold=threshold)
