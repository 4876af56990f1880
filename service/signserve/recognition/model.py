"""A checkpoint loaded on a device, which classifies hands."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from signserve.errors import CheckpointError, InvalidRequestError
from signserve.hands import Hand
from signserve.hands.tracking.sequence import HandSequence
from signserve.media.frame import Frame, Picture
from signserve.recognition.decision import (
    Decision,
    calibrated,
    fuse,
    most_prominent_first,
    needs_no_pixels,
    signing_first,
)
from signserve.recognition.inputs import Observation, mean_of, sequence_inputs, still_inputs
from signserve.recognition.result import Hint, ModelId
from signserve.runtime import Array, ModuleSpec, Runtime
from signserve.store.checkpoint import Checkpoint
from signserve.store.manifest import NONE_LABEL, Calibration, EnsembleMember

# Fewer frames cannot show a movement.
_MIN_FRAMES = 3
# Another hand makes a sign if that is likelier than not.
_MAKES_A_SIGN = 0.5


class Classification(NamedTuple):
    """What a model made of one picture, or of the frame that stands for a clip."""

    picture: Picture
    # The signing hand first.
    hands: list[Hand]
    # None when there was nothing to classify.
    decision: Decision | None
    # Of the picture, in a clip.
    time_s: float = 0.0
    # Those that the picture and the signing hand do not show by themselves.
    hints: tuple[Hint, ...] = ()


def member_spec(checkpoint: Checkpoint, member: EnsembleMember) -> ModuleSpec:
    """Describe how to build the network of one member of a checkpoint's ensemble."""
    return ModuleSpec(
        "signserve.networks.classifier:load_classifier",
        checkpoint.weights,
        tuple(branch.feature.input for branch in member.branches),
        {
            "member": member.name,
            "networks": [branch.network.model_dump() for branch in member.branches],
            "classes": len(checkpoint.manifest.labels),
        },
        full_precision=not member.needs_pixels,
    )


class Model:
    """One version of a model, with a runner for each member of its ensemble. Any thread may call it."""

    def __init__(self, identity: ModelId, checkpoint: Checkpoint, runtime: Runtime, shortcuts: bool = True) -> None:
        self.identity = identity
        self.manifest = checkpoint.manifest
        self.signs = self.manifest.signs
        self._is_sign = np.array([label != NONE_LABEL for label in self.manifest.labels])
        self._members = {member.name: member for member in self.manifest.members}
        runners = runtime.load([member_spec(checkpoint, member) for member in self._members.values()])
        self.runners = dict(zip(self._members, runners, strict=True))
        self._for_landmarks = self.manifest.landmark_calibration
        self._tried_first = self._for_landmarks if shortcuts else None
        for runner, member in zip(runners, self._members.values(), strict=True):
            if not np.isfinite(runner(*(branch.feature.input.example(1)[0] for branch in member.branches))[0]).all():
                raise CheckpointError(f"The network of {member.name} answers with NaN or infinity.")

    def calibration_for(self, picture: Picture) -> Calibration:
        """Return the calibration for a frame or for bare landmarks, or raise if the model needs pixels."""
        if isinstance(picture, Frame):
            return self.manifest.calibrations[0]
        if not self._for_landmarks:
            raise InvalidRequestError(f"{self.identity.name} cannot answer from landmarks. Send the picture.")
        return self._for_landmarks

    def classify(self, picture: Picture, hands: list[Hand]) -> Classification:
        """Classify a still. A one-handed model classifies each hand, and answers for the one that signs."""
        if not hands:
            # Landmarks are refused by a model that needs pixels, even when they hold no hand.
            self.calibration_for(picture)
            return Classification(picture, [], None)
        if self.manifest.reads_both_hands:
            hands = most_prominent_first(picture, hands)
            return Classification(picture, hands, self.decide([Observation(picture, hands)]))
        decisions = [self.decide([Observation(picture, [hand])]) for hand in hands]
        order = signing_first(picture, hands, [decision.probabilities for decision in decisions])
        read, *others = (decisions[index] for index in order)
        several = any(each.best != read.best and each.probabilities.max() > _MAKES_A_SIGN for each in others)
        hints: tuple[Hint, ...] = ("several_signs",) if several else ()
        return Classification(picture, [hands[index] for index in order], read, hints=hints)

    def decide(self, observations: Sequence[Observation]) -> Decision:
        """Run the ensemble on the observations of one held sign."""
        calibration = self.calibration_for(observations[-1].picture)
        logits: dict[str, Array] = {}

        def decision_of(chosen: Calibration) -> Decision:
            for name in chosen.voters:
                if name not in logits:
                    logits[name] = self.runners[name](*still_inputs(self._members[name].branches, observations))[0]
            return Decision(self._probabilities(chosen, logits), chosen.threshold)

        if self._tried_first and self._tried_first is not calibration:
            quick = decision_of(self._tried_first)
            if needs_no_pixels(*quick):
                return quick
        return decision_of(calibration)

    def classify_sequence(self, sequence: HandSequence) -> Classification:
        """Classify a sign from its tracked frames. The picture and hands returned are its middle's."""
        if not sequence:
            return Classification(Picture(0, 0), [], None)
        # A stream may mix pictures with landmarks, and then only the landmarks are whole.
        calibration = self.calibration_for(
            min((each.picture for each in sequence), key=lambda each: isinstance(each, Frame))
        )
        logits = {
            name: mean_of(
                [self.runners[name](*window)[0] for window in sequence_inputs(self._members[name].branches, sequence)]
            )
            for name in calibration.voters
        }
        probabilities = self._probabilities(calibration, logits)
        seen = [tracked for tracked in sequence if tracked.hands]
        middle = seen[len(seen) // 2]
        hands = most_prominent_first(middle.picture, middle.hands)
        enough = len(seen) >= _MIN_FRAMES
        decision = Decision(probabilities, calibration.threshold) if enough else Decision.unsure(probabilities)
        return Classification(middle.picture, hands, decision, middle.time_s)

    def ranking(self, decision: Decision) -> list[tuple[str, float]]:
        """Return each sign with its probability, best first."""
        return sorted(zip(self.signs, decision.probabilities.tolist(), strict=True), key=itemgetter(1), reverse=True)

    def _probabilities(self, calibration: Calibration, logits: dict[str, Array]) -> Array:
        names = calibration.voters
        fused = fuse([logits[name] for name in names], [self._members[name].weight for name in names])
        return calibrated(fused, calibration.temperature).compress(self._is_sign)
