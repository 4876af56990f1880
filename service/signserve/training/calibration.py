"""Fits the temperature and the `uncertain` threshold to predictions on groups kept out of training."""

import numpy as np

from signserve.recognition.decision import calibrated, confidence, fuse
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
    """Return a calibration for the whole ensemble and, if they differ, one for the members that need no picture."""
    without_pixels = [member for member in recipe.members if not member.needs_pixels]
    ensembles = [recipe.members, *([without_pixels] if 0 < len(without_pixels) < len(recipe.members) else [])]
    return [_calibrate_ensemble(members, recipe, logits, targets, labels, on_unseen_signers) for members in ensembles]


def _calibrate_ensemble(
    members: list[EnsembleMember],
    recipe: Recipe,
    logits: dict[str, Array],
    targets: Array,
    labels: list[str],
    on_unseen_signers: bool,
) -> Calibration:
    fused = fuse([logits[member.name] for member in members], [member.weight for member in members])

    def log_loss(temperature: float) -> float:
        return float(-np.log(calibrated(fused, temperature)[np.arange(len(targets)), targets] + 1e-9).mean())

    temperature = round(float(min(_TEMPERATURES, key=log_loss)), 3)
    temperature = temperature if on_unseen_signers else max(temperature, _MIN_TEMPERATURE_ON_SEEN_SIGNERS)
    probabilities = calibrated(fused, temperature)
    is_sign = np.array([label != NONE_LABEL for label in labels])
    confidences, right = confidence(probabilities[:, is_sign]), probabilities.argmax(axis=1) == targets
    signed = is_sign[targets]

    def good_enough(threshold: float) -> bool:
        ok = confidences > threshold
        precise = (ok & signed & right).sum() >= recipe.ok_precision * (ok & signed).sum()
        return bool(precise and (ok & ~signed).sum() <= recipe.most_none_ok * (~signed).sum())

    threshold = next(filter(good_enough, _THRESHOLDS), _THRESHOLDS[-1])
    threshold = threshold if on_unseen_signers else max(threshold, _MIN_THRESHOLD_ON_SEEN_SIGNERS)
    return Calibration(voters=tuple(member.name for member in members), temperature=temperature, threshold=threshold)
