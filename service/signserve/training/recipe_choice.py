"""Picks a recipe for someone who names none."""

import logging
from collections import defaultdict
from statistics import fmean

from signserve.hands.hand import MAX_HANDS
from signserve.recognition.decision import prominence
from signserve.recognition.pipeline import Pipeline
from signserve.store.manifest import NONE_LABEL
from signserve.training.data.dataset import Sample, clips_and_stills
from signserve.training.data.detections import Detections, View
from signserve.training.data.names import signer_of

log = logging.getLogger(__name__)

_SAMPLES_PER_LABEL = 12
# Hands that touch are often found as one, so a two-handed sign need not show two in most pictures.
_TWO_HANDED_PICTURES = 0.35
# Below this share of the signing hand's prominence, the other is resting.
_RAISED = 0.5
# With fewer, a network on pixels learns the people and their rooms rather than the signs.
_SIGNERS_FOR_PIXELS, _PICTURES_FOR_PIXELS = 3, 1500


def choose_recipe(samples: list[Sample], pipeline: Pipeline) -> str:
    """Return the name of the shipped recipe that suits these samples, and log why."""
    clips, stills = clips_and_stills(samples)
    signers = {signer_of(sample.group) for sample in stills}
    if len(clips) > len(stills):
        recipe, reason = "clips", "most files are clips"
    elif two_handed := _two_handed_labels(stills, pipeline):
        recipe, reason = "two-hands", f"{len(two_handed)} sign(s) are made with both hands, such as {two_handed[0]}"
    elif len(signers) >= _SIGNERS_FOR_PIXELS and len(stills) >= _PICTURES_FOR_PIXELS:
        recipe, reason = "landmarks-pixels", "these are one-handed stills, with enough people to learn from pixels too"
    else:
        recipe, reason = "landmarks", "these are one-handed stills, too few or of too few people to learn from pixels"
    log.info("Using the recipe %s: %s", recipe, reason)
    return recipe


def _two_handed_labels(stills: list[Sample], pipeline: Pipeline) -> list[str]:
    by_label: dict[str, list[Sample]] = defaultdict(list)
    for sample in stills:
        by_label[sample.label].append(sample)
    by_label.pop(NONE_LABEL, None)
    spread = [sample for each in by_label.values() for sample in each[:: max(1, len(each) // _SAMPLES_PER_LABEL)]]

    showing_both: dict[str, list[bool]] = defaultdict(list)
    found = Detections(pipeline, MAX_HANDS).map(_shows_both, spread, "Counting hands")
    for sample, both in zip(spread, found, strict=True):
        if both is not None:
            showing_both[sample.label].append(both)
    return [label for label, pictures in showing_both.items() if fmean(pictures) >= _TWO_HANDED_PICTURES]


def _shows_both(_: Sample, views: list[View]) -> bool | None:
    if not (views and views[0].hands):
        return None
    *others, first = sorted(prominence(views[0].frame, hand) for hand in views[0].hands)
    return any(other > _RAISED * first for other in others)
