"""Refuses a model whose score guessing could have reached."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from signserve.errors import DataError
from signserve.evaluation.scores import Outcome
from signserve.store.manifest import NONE_LABEL

# A score must exceed chance by this many standard errors of guessing, and by this share however many files there are.
_STANDARD_ERRORS, _MIN_MARGIN = 2, 0.1
# So few files may be scored that no result is significant. Halfway from chance to perfect then suffices.
_MAX_MARGIN_SHARE = 0.5


def check_above_chance(outcomes: Sequence[Outcome]) -> None:
    """Raise unless the model reads signs clearly better than guessing does.

    Each label counts equally, or always answering the commonest would pass. Missed hands are the detector's doing.
    """
    signs = [outcome for outcome in outcomes if outcome.label != NONE_LABEL]
    read = [outcome for outcome in signs if outcome.ranking]
    if not read:
        if signs:
            raise DataError("The model was not stored, since no hand was found in the files that were to score it.")
        return
    by_label: dict[str, list[bool]] = defaultdict(list)
    for outcome in read:
        by_label[outcome.label].append(outcome.right)
    score, chance = fmean(map(fmean, by_label.values())), 1 / len(read[0].ranking)
    standard_error = math.sqrt(chance * (1 - chance) / len(read))
    margin = min(max(_STANDARD_ERRORS * standard_error, _MIN_MARGIN), _MAX_MARGIN_SHARE * (1 - chance))
    if score < chance + margin:
        raise DataError(
            f"The model was not stored, since it scores near chance: {score:.0%} on {len(read)} files kept out of "
            f"training, where guessing gets {chance:.0%}. Check that each label's folder holds one sign, the same in "
            "every group. Then add files, or train for longer."
        )
