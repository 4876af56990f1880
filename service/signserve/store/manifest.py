"""The schema of `manifest.json`, format 1.

Stores outlive releases, so a field may be added but may never change its name or meaning.
"""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from signserve.features import ClipFeature, FeatureSpec
from signserve.hands.hand import MAX_HANDS

# The class of hands that make no sign. It is trained like any other, and never returned.
NONE_LABEL = "none"

Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Fusion = Literal["weighted", "concatenated"]
Kind = Literal["image", "clip"]


class Record(BaseModel):
    """An immutable part of a stored file."""

    model_config = ConfigDict(frozen=True)


class NetworkSpec(Record):
    """The name of an encoder in `signserve.networks.classifier`, and its options."""

    name: str
    options: dict[str, JsonValue] = {}


class Branch(Record):
    """A feature, and the network that encodes it."""

    name: str = Field(pattern=r"^[A-Za-z0-9_-]+$")
    feature: FeatureSpec
    network: NetworkSpec
    # Its weight in the mean of logits, under weighted fusion.
    weight: Positive = 1.0


class EnsembleMember(Record):
    """Branches that end in one linear layer, and so give one prediction. A manifest calls it a voter."""

    branches: tuple[Branch, ...]

    @property
    def name(self) -> str:
        """The branches' names, joined by `+`."""
        return "+".join(branch.name for branch in self.branches)

    @property
    def weight(self) -> float:
        """This member's weight in the mean of logits."""
        return self.branches[0].weight

    @property
    def needs_pixels(self) -> bool:
        """Whether it needs a picture, or can answer from landmarks alone."""
        return any(branch.feature.needs_pixels for branch in self.branches)


class Architecture(Record):
    """The branches of a model and how they are fused. Manifests and recipes both extend it."""

    branches: tuple[Branch, ...] = Field(min_length=1)
    fusion: Fusion = "weighted"
    # The most frames a second that are read of a clip.
    frame_rate: float = Field(15, ge=1, le=120)

    @property
    def reads(self) -> Kind:
        """The kind of media that the branches read."""
        return "clip" if isinstance(self.branches[0].feature, ClipFeature) else "image"

    @property
    def picture_side(self) -> int:
        """The size, in pixels, at which a clip's frames must be kept, or 0 if they need not be."""
        features = [branch.feature for branch in self.branches]
        return max((each.picture_side for each in features if isinstance(each, ClipFeature)), default=0)

    @property
    def reads_both_hands(self) -> bool:
        """Whether any branch of an image model reads both hands at once."""
        return any(branch.feature.reads_both_hands for branch in self.branches)

    @property
    def hands_read(self) -> int:
        """How many hands of a still the detector must look for before it may stop."""
        return MAX_HANDS if self.reads_both_hands else 1

    @property
    def averaged_frames(self) -> int:
        """The number of frames of a held sign over which the features are averaged."""
        return min(branch.feature.averaged_frames for branch in self.branches)

    @property
    def members(self) -> list[EnsembleMember]:
        """The ensemble: one member for each branch, or a single one for all under concatenation."""
        if self.fusion == "concatenated":
            return [EnsembleMember(branches=self.branches)]
        return [EnsembleMember(branches=(branch,)) for branch in self.branches]

    @model_validator(mode="after")
    def _check_branches(self) -> Self:
        if len({branch.name for branch in self.branches}) < len(self.branches):
            raise ValueError("each branch needs a name of its own")
        if len({isinstance(branch.feature, ClipFeature) for branch in self.branches}) > 1:
            raise ValueError("the branches must all read images, or all read clips")
        return self


class Calibration(Record):
    """The temperature and the `ok` threshold for one set of ensemble members, named in `voters`."""

    voters: tuple[str, ...] = Field(min_length=1)
    temperature: Positive
    threshold: Fraction


class GroupScore(Record):
    """The top-1 accuracy on one group of files."""

    top1: Fraction
    samples: int


class Accuracy(GroupScore):
    """A version's measured accuracy, and how it was measured. A missed hand counts as wrong."""

    unseen_signers: bool
    method: str
    groups: dict[str, GroupScore] = {}


class Curve(Record):
    """One member's loss and accuracy on its own augmented batches, as means over equal parts of its training."""

    steps: int
    loss: tuple[float, ...] = Field(min_length=1)
    right: tuple[Fraction, ...] = Field(min_length=1)


class Manifest(Architecture):
    """Everything about a version except its weights."""

    format: Literal[1]
    kind: Kind = "image"
    labels: tuple[str, ...] = Field(min_length=2)
    # Best informed first: a request gets the first whose members all have their input.
    calibrations: tuple[Calibration, ...] = Field(min_length=1)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    accuracy: Accuracy | None = None
    curves: dict[str, Curve] = {}

    @property
    def signs(self) -> list[str]:
        """The labels that can be returned, which are all but `none`."""
        return [label for label in self.labels if label != NONE_LABEL]

    @property
    def landmark_calibration(self) -> Calibration | None:
        """The calibration for answering without a picture, or None if the model cannot."""
        able = {member.name for member in self.members if not member.needs_pixels}
        return next((each for each in self.calibrations if able.issuperset(each.voters)), None)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("labels must differ from each other")
        if self.kind != self.reads:
            raise ValueError(f"the kind is {self.kind}, but the branches read {self.reads}s")
        names = {member.name for member in self.members}
        if any(not names.issuperset(calibration.voters) for calibration in self.calibrations):
            raise ValueError(f"a calibration may name only the voters {sorted(names)}")
        return self
