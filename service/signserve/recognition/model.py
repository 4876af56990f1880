"""A checkpoint loaded on a device."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from signserve.errors import CheckpointError, InvalidRequestError
from signserve.hands import Hand
from signserve.hands.take import Take
from signserve.media.frame import Frame, Picture
from signserve.recognition.decision import Verdict, calibrated, fuse, most_prominent_first, signing_first
from signserve.recognition.inputs import Sight, mean_of, still_inputs, take_inputs
from signserve.recognition.result import ModelId
from signserve.runtime import Array, Blueprint, Runtime
from signserve.store.checkpoint import Checkpoint
from signserve.store.manifest import NONE_LABEL, Calibration, Voter

# Fewer cannot show a movement.
_FEWEST_MOMENTS = 3
# Above this, the pixels of held-out signers changed no label. At the landmarks' own threshold they still catch errors.
_SURE_FROM_LANDMARKS = 0.95


class Reading(NamedTuple):
    picture: Picture
    # The signing hand first.
    hands: list[Hand]
    # None when there was nothing to classify.
    verdict: Verdict | None
    # Of the picture, in a clip.
    time_s: float = 0.0


def voter_blueprint(checkpoint: Checkpoint, voter: Voter) -> Blueprint:
    return Blueprint(
        "signserve.networks.classifier:load_classifier",
        checkpoint.weights,
        tuple(branch.feature.input for branch in voter.branches),
        {
            "voter": voter.name,
            "networks": [branch.network.model_dump() for branch in voter.branches],
            "classes": len(checkpoint.manifest.labels),
        },
        full_precision=not voter.needs_pixels,
    )


class Model:
    def __init__(self, identity: ModelId, checkpoint: Checkpoint, runtime: Runtime, shortcuts: bool = False) -> None:
        self.identity = identity
        self.manifest = checkpoint.manifest
        self.signs = self.manifest.signs
        self._is_sign = np.array([label != NONE_LABEL for label in self.manifest.labels])
        self._voters = {voter.name: voter for voter in self.manifest.voters}
        runners = runtime.load([voter_blueprint(checkpoint, voter) for voter in self._voters.values()])
        self.runners = dict(zip(self._voters, runners, strict=True))
        self._for_landmarks = self.manifest.landmark_calibration
        self._tried_first = self._for_landmarks if shortcuts else None
        for runner, voter in zip(runners, self._voters.values(), strict=True):
            if not np.isfinite(runner(*(branch.feature.input.example(1)[0] for branch in voter.branches))[0]).all():
                raise CheckpointError(f"The network of {voter.name} answers with NaN or infinity.")

    def calibration_for(self, picture: Picture) -> Calibration:
        if isinstance(picture, Frame):
            return self.manifest.calibrations[0]
        if not self._for_landmarks:
            raise InvalidRequestError(f"{self.identity.name} cannot answer from landmarks. Send the picture.")
        return self._for_landmarks

    def read(self, picture: Picture, hands: list[Hand]) -> Reading:
        """A model of one hand classifies each, and answers for the one that signs."""
        if not hands:
            self.calibration_for(picture)
            return Reading(picture, [], None)
        if self.manifest.reads_both_hands:
            hands = most_prominent_first(picture, hands)
            return Reading(picture, hands, self.judge([Sight(picture, hands)]))
        verdicts = [self.judge([Sight(picture, [hand])]) for hand in hands]
        order = signing_first(picture, hands, [verdict.probabilities for verdict in verdicts])
        return Reading(picture, [hands[index] for index in order], verdicts[order[0]])

    def judge(self, sights: Sequence[Sight]) -> Verdict:
        calibration = self.calibration_for(sights[-1].picture)
        logits: dict[str, Array] = {}

        def verdict_of(chosen: Calibration) -> Verdict:
            for name in chosen.voters:
                if name not in logits:
                    logits[name] = self.runners[name](*still_inputs(self._voters[name].branches, sights))[0]
            return Verdict(self._probabilities(chosen, logits), chosen.threshold)

        if self._tried_first and self._tried_first is not calibration:
            quick = verdict_of(self._tried_first)
            if quick.probabilities.max() > max(quick.threshold, _SURE_FROM_LANDMARKS):
                return quick
        return verdict_of(calibration)

    def read_take(self, take: Take) -> Reading:
        """The picture and hands of the reading are those of the middle of the sign."""
        if not take:
            return Reading(Picture(0, 0), [], None)
        # A stream may mix pictures with landmarks, and then only the landmarks are whole.
        calibration = self.calibration_for(
            min((each.picture for each in take), key=lambda each: isinstance(each, Frame))
        )
        logits = {
            name: mean_of([self.runners[name](*window)[0] for window in take_inputs(self._voters[name].branches, take)])
            for name in calibration.voters
        }
        probabilities = self._probabilities(calibration, logits)
        seen = [moment for moment in take if moment.hands]
        middle = seen[len(seen) // 2]
        hands = most_prominent_first(middle.picture, middle.hands)
        enough = len(seen) >= _FEWEST_MOMENTS
        verdict = Verdict(probabilities, calibration.threshold) if enough else Verdict.unsure(probabilities)
        return Reading(middle.picture, hands, verdict, middle.time_s)

    def ranking(self, verdict: Verdict) -> list[tuple[str, float]]:
        """Each sign with its probability, best first."""
        return sorted(zip(self.signs, verdict.probabilities.tolist(), strict=True), key=itemgetter(1), reverse=True)

    def _probabilities(self, calibration: Calibration, logits: dict[str, Array]) -> Array:
        names = calibration.voters
        fused = fuse([logits[name] for name in names], [self._voters[name].weight for name in names])
        return calibrated(fused, calibration.temperature).compress(self._is_sign)
