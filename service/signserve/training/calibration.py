"""Fits the temperature and the `uncertain` threshold to predictions on groups kept out of training."""

import numpy as np

from signserve.recognition.decision import calibrated, confidence, fuse, needs_no_pixels
from signserve.runtime import Array
from signserve.store.manifest import NONE_LABEL, Calibration, EnsembleMember
from signserve.training.recipe import Recipe

# Bounded below because a small held-out set with no mistake in it would ask for certainty.
_TEMPERATURES = np.geomspace(0.4, 8, 200)
# An answer likelier wrong than right is never `ok`, and one right nine times in ten always is.
_THRESHOLDS = np.arange(50, 91) / 100
# Pictures of the people in training are nearly all read rightly, and would teach a certainty that unseen signers undo.
_MIN_TEMPERATURE_ON_SEEN_SIGNERS, _MIN_THRESHOLD_ON_SEEN_SIGNERS = 0.7, 0.7


def calibrate(
    recipe: Recipe, logits: dict[str, Array], targets: Array, labels: list[str], on_unseen_signers: bool = True
) -> list[Calibration]:
    """Return a calibration for the whole ensemble and, if they differ, one for the members that need no picture.

    As in serving, a still's pixels are asked only where its landmarks leave doubt.
    """
    is_sign = np.array([label != NONE_LABEL for label in labels])

    def fit(members: list[EnsembleMember], settled: Array, earlier: Array | float) -> tuple[Calibration, Array]:
        """Return the members' calibration and the probabilities served, which are `earlier` in the `settled` rows."""
        fused = fuse([logits[member.name] for member in members], [member.weight for member in members])
        temperature = _temperature(fused, targets)
        temperature = temperature if on_unseen_signers else max(temperature, _MIN_TEMPERATURE_ON_SEEN_SIGNERS)
        served = np.where(settled[:, None], earlier, calibrated(fused, temperature))
        threshold = _threshold(served, targets, is_sign, recipe)
        threshold = threshold if on_unseen_signers else max(threshold, _MIN_THRESHOLD_ON_SEEN_SIGNERS)
        names = tuple(member.name for member in members)
        return Calibration(voters=names, temperature=temperature, threshold=threshold), served

    no_rows = np.zeros(len(targets), bool)
    without_pixels = [member for member in recipe.members if not member.needs_pixels]
    if not 0 < len(without_pixels) < len(recipe.members):
        return [fit(recipe.members, no_rows, 0)[0]]
    first, quick = fit(without_pixels, no_rows, 0)
    settled = needs_no_pixels(quick[:, is_sign], first.threshold) if recipe.reads == "image" else no_rows
    return [fit(recipe.members, settled, quick)[0], first]


def _temperature(logits: Array, targets: Array) -> float:
    """Return the temperature with the least log loss."""

    def log_loss(temperature: float) -> float:
        return float(-np.log(calibrated(logits, temperature)[np.arange(len(targets)), targets] + 1e-9).mean())

    return round(float(min(_TEMPERATURES, key=log_loss)), 3)


def _threshold(probabilities: Array, targets: Array, is_sign: Array, recipe: Recipe) -> float:
    """Return the lowest threshold at which `ok` is right as often, and given for no sign as seldom, as asked."""
    confidences, right = confidence(probabilities[:, is_sign]), probabilities.argmax(axis=1) == targets
    signed = is_sign[targets]

    def good_enough(threshold: float) -> bool:
        ok = confidences > threshold
        precise = (ok & signed & right).sum() >= recipe.ok_precision * (ok & signed).sum()
        return bool(precise and (ok & ~signed).sum() <= recipe.most_none_ok * (~signed).sum())

    return float(next(filter(good_enough, _THRESHOLDS), _THRESHOLDS[-1]))
