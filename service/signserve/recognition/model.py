"""A checkpoint loaded on a device."""

from typing import NamedTuple

from signserve.errors import InvalidRequestError
from signserve.hands import Hand
from signserve.media.frame import Frame, Picture
from signserve.recognition.decision import calibrated, confidence, fuse, signing_first
from signserve.recognition.result import ModelId
from signserve.runtime import Array, Blueprint, Runtime
from signserve.store.checkpoint import Checkpoint
from signserve.store.manifest import NONE_LABEL, Calibration, Voter


class Reading(NamedTuple):
    hand: Hand
    # In the order of the model's signs; what is missing from 1 is the probability of `none`.
    probabilities: Array
    sure: bool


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
    def __init__(self, identity: ModelId, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.identity = identity
        self.manifest = checkpoint.manifest
        self.signs = self.manifest.signs
        self._is_sign = [label != NONE_LABEL for label in self.manifest.labels]
        self._voters = {voter.name: voter for voter in self.manifest.voters}
        runners = runtime.load([voter_blueprint(checkpoint, voter) for voter in self._voters.values()])
        self.runners = dict(zip(self._voters, runners, strict=True))
        self._for_landmarks = self.manifest.landmark_calibration

    def _calibration_for(self, picture: Picture) -> Calibration:
        if isinstance(picture, Frame):
            return self.manifest.calibrations[0]
        if not self._for_landmarks:
            raise InvalidRequestError(f"{self.identity.name} cannot answer from landmarks. Send the picture.")
        return self._for_landmarks

    def read(self, picture: Picture, hands: list[Hand]) -> list[Reading]:
        """One reading for each hand, the signing hand's first."""
        calibration = self._calibration_for(picture)
        signs = [self._probabilities(picture, hand, calibration) for hand in hands]
        return [
            Reading(hands[index], signs[index], bool(confidence(signs[index]) > calibration.threshold))
            for index in signing_first(picture, hands, signs)
        ]

    def _probabilities(self, picture: Picture, hand: Hand, calibration: Calibration) -> Array:
        voters = [self._voters[name] for name in calibration.voters]
        logits = [
            self.runners[name](*(branch.feature.extract(picture, hand) for branch in voter.branches))[0]
            for name, voter in zip(calibration.voters, voters, strict=True)
        ]
        fused = fuse(logits, [voter.weight for voter in voters])
        return calibrated(fused, calibration.temperature)[self._is_sign]
