"""`manifest.json`, format 1. Stores outlive releases: a field may be added, but never change its meaning."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from signserve.features import ClipFeature, FeatureSpec

# The class of hands that make no sign. It is trained like any other, and never returned.
NONE_LABEL = "none"

Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Fusion = Literal["weighted", "concatenated"]
Kind = Literal["image", "clip"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class NetworkSpec(Record):
    name: str
    options: dict[str, JsonValue] = {}


class Branch(Record):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]+$")
    feature: FeatureSpec
    network: NetworkSpec
    # Its share of the vote under weighted fusion.
    weight: Positive = 1.0


class Voter(Record):
    """Branches that end in one linear layer, and so give one prediction."""

    branches: tuple[Branch, ...]

    @property
    def name(self) -> str:
        return "+".join(branch.name for branch in self.branches)

    @property
    def weight(self) -> float:
        return self.branches[0].weight

    @property
    def needs_pixels(self) -> bool:
        return any(branch.feature.needs_pixels for branch in self.branches)


class Architecture(Record):
    branches: tuple[Branch, ...] = Field(min_length=1)
    fusion: Fusion = "weighted"
    # The most frames a second that are read of a clip.
    frame_rate: float = Field(15, ge=1, le=120)

    @property
    def reads(self) -> Kind:
        return "clip" if isinstance(self.branches[0].feature, ClipFeature) else "image"

    @property
    def picture_side(self) -> int:
        """How large a clip's frames must be kept; 0 if they need not be."""
        features = [branch.feature for branch in self.branches]
        return max((each.picture_side for each in features if isinstance(each, ClipFeature)), default=0)

    @property
    def reads_both_hands(self) -> bool:
        return any(branch.feature.reads_both_hands for branch in self.branches)

    @property
    def averaged_frames(self) -> int:
        return min(branch.feature.averaged_frames for branch in self.branches)

    @property
    def voters(self) -> list[Voter]:
        if self.fusion == "concatenated":
            return [Voter(branches=self.branches)]
        return [Voter(branches=(branch,)) for branch in self.branches]

    @model_validator(mode="after")
    def _check_branches(self) -> Self:
        if len({branch.name for branch in self.branches}) < len(self.branches):
            raise ValueError("each branch needs a name of its own")
        if len({isinstance(branch.feature, ClipFeature) for branch in self.branches}) > 1:
            raise ValueError("the branches must all read images, or all read clips")
        return self


class Calibration(Record):
    """For one set of voters: all of them, or those that can answer without a picture."""

    voters: tuple[str, ...] = Field(min_length=1)
    temperature: Positive
    threshold: Fraction


class GroupScore(Record):
    top1: Fraction
    samples: int


class Accuracy(GroupScore):
    """A missed hand counts as wrong."""

    unseen_signers: bool
    method: str
    groups: dict[str, GroupScore] = {}


class Curve(Record):
    """Means over equal parts of one voter's training, on its own augmented batches."""

    steps: int
    loss: tuple[float, ...] = Field(min_length=1)
    right: tuple[Fraction, ...] = Field(min_length=1)


class Manifest(Architecture):
    format: Literal[1]
    kind: Kind = "image"
    labels: tuple[str, ...] = Field(min_length=2)
    # Best informed first: a request gets the first whose voters all have their input.
    calibrations: tuple[Calibration, ...] = Field(min_length=1)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    accuracy: Accuracy | None = None
    curves: dict[str, Curve] = {}

    @property
    def signs(self) -> list[str]:
        return [label for label in self.labels if label != NONE_LABEL]

    @property
    def landmark_calibration(self) -> Calibration | None:
        """How it answers when it is sent no picture, if it can."""
        able = {voter.name for voter in self.voters if not voter.needs_pixels}
        return next((each for each in self.calibrations if able.issuperset(each.voters)), None)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("labels must differ from each other")
        if self.kind != self.reads:
            raise ValueError(f"the kind is {self.kind}, but the branches read {self.reads}s")
        names = {voter.name for voter in self.voters}
        if any(not names.issuperset(calibration.voters) for calibration in self.calibrations):
            raise ValueError(f"a calibration may name only the voters {sorted(names)}")
        return self
