"""A recipe: the TOML file that says what to train and how."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from signserve.errors import DataError, describe_fields
from signserve.store.manifest import Architecture, Fraction, Positive

_SHIPPED = Path(__file__).with_name("recipes")
_SEARCHED_NETWORKS = {"genetic": "rule-groups-v1", "atom": "capsule-autoencoder-v1"}
# Ismail's names, for timm's models and the ImageNet weights that were tested. `nasnet_mobile` is our own.
_BACKBONES = {
    "densenet121": "densenet121.tv_in1k",
    "vgg16": "vgg16.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "xception": "legacy_xception",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "inception_v3": "inception_v3.tv_in1k",
}


class _Section(BaseModel):
    # A misspelt setting must not be silently ignored.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Fitting(_Section):
    # Training stops at whichever of these two comes first.
    steps: PositiveInt | None = None
    epochs: Positive
    batch: int = Field(ge=2)
    learning_rate: Positive
    # AdamW with one cycle, or SGD with momentum 0.9 and two steps down.
    optimiser: Literal["adamw", "sgd"] = "adamw"
    # True gives each feature its usual changes. `ismail` gives crops those of that paper instead, and
    # `either-side` also shows joints from behind, for signs that mean the same with the palm in or out.
    augment: bool | Literal["ismail", "either-side"] = True
    label_smoothing: Fraction = 0.1
    pretrained: bool = True
    # Glob patterns of parameters that keep their pretrained values.
    frozen: tuple[str, ...] = ()


class Search(_Section):
    """Chooses options of the one branch's network, before it is fitted."""

    method: Literal["genetic", "atom"]
    population: int = Field(ge=4)
    generations: PositiveInt
    # For how long each candidate is fitted.
    steps: PositiveInt
    # For `atom`: each option's least and greatest value. Between two integers, it is one too.
    ranges: dict[str, tuple[int | float, int | float]] = {}


class Borrowing(_Section):
    """Pictures of another vocabulary that serve as examples of this one's labels."""

    # The name of a DATA folder.
    source: str
    # From its labels, or `*` for all, to ours; its other labels are left out.
    labels: dict[str, str]
    # At most this many pictures of each label from each group.
    limit: PositiveInt | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    every_hand: bool = False
    # Scored like the vocabulary's own pictures, for one that has none.
    scored: bool = False
    # For a source whose look would give its label away to a network that sees pixels.
    landmarks_only: bool = False
    # For a clip model: how many made-up clips each file's poses are worth; see `decoys`.
    decoys: float = Field(0, ge=0, le=100)
    # Neighbouring files are frames of one movement, so half the decoys are runs of them.
    in_order: bool = False


class Recipe(Architecture, _Section):
    description: str = ""
    seed: NonNegativeInt = 0
    # How many times each file is retaken; see `views` and `clip_views`.
    retakes: NonNegativeInt = 4
    # The clips are grey, and filmed before a dark board: retakes put them in colour, in a room.
    replace_board: bool = False
    # By voter: a branch's name, or under concatenation all their names joined by "+".
    fitting: dict[str, Fitting]
    search: Search | None = None
    # Folders that mean what `none` does.
    no_sign: tuple[str, ...] = ()
    # How often a label is drawn, relative to the usual 1.
    label_weights: dict[str, Positive] = {}

    # Lists of groups to leave out in turn. The default is one list with a quarter of them.
    folds: tuple[tuple[str, ...], ...] = ()
    # The threshold is the lowest at which both hold on the groups left out.
    ok_precision: Fraction = 0.98
    most_none_ok: Fraction = 0.1
    # Labels that are trained but left out of the scores and the calibration.
    unscored: tuple[str, ...] = ()

    # Names of DATA folders that are used only as `borrow` says.
    lenders: tuple[str, ...] = ()
    borrow: tuple[Borrowing, ...] = ()
    # Markdown for the end of the model card: data, credit and limits.
    card: str = ""

    @model_validator(mode="after")
    def _check_fitting(self) -> Self:
        names = [voter.name for voter in self.voters]
        if set(names) != set(self.fitting):
            raise ValueError(f"[fitting] needs exactly the tables {names}")
        if self.reads == "image" and any(borrowing.decoys for borrowing in self.borrow):
            raise ValueError("only a model of clips can learn from decoys")
        for method, network in _SEARCHED_NETWORKS.items():
            if (
                self.search
                and self.search.method == method
                and [each.network.name for each in self.branches] != [network]
            ):
                raise ValueError(f"the {method} search needs a single branch, whose network is {network}")
        return self

    def with_options(self, options: Mapping[str, Mapping[str, Any]]) -> Self:
        """Changes the networks' options, by branch."""
        changes = [{"name": name, "network": {"options": each}} for name, each in options.items()]
        return self.model_validate(_laid_over(self.model_dump(mode="json"), {"branches": changes}))

    def with_backbones(self, backbones: Sequence[str]) -> Self:
        names = [branch.name for branch in self.branches if "backbone" in branch.network.options]
        if len(backbones) != len(names):
            raise DataError(f"This recipe takes {len(names)} --backbone, and was given {len(backbones)}.")
        weights = [_BACKBONES.get(backbone.lower(), backbone) for backbone in backbones]
        return self.with_options({name: {"backbone": each} for name, each in zip(names, weights, strict=True)})


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def load_recipe(name_or_file: str) -> Recipe:
    try:
        return Recipe.model_validate(_settings_in(name_or_file))
    except ValidationError as error:
        raise DataError(f"The recipe {name_or_file} is invalid: {describe_fields(error.errors())}.") from None


def _settings_in(name_or_file: str) -> dict[str, Any]:
    shipped = shipped_recipes()
    try:
        own = tomllib.loads(shipped.get(name_or_file, Path(name_or_file)).read_text("utf-8-sig"))
    except OSError:
        raise DataError(
            f"{name_or_file} is neither a readable file nor one of the recipes: {', '.join(shipped)}."
        ) from None
    except ValueError as error:
        raise DataError(f"The recipe {name_or_file} is not TOML in UTF-8: {error}.") from None
    if "extends" not in own:
        return own
    if (base := str(own.pop("extends"))) not in shipped:
        raise DataError(f"The recipe {name_or_file} may extend only one of: {', '.join(shipped)}.")
    merged: dict[str, Any] = _laid_over(_settings_in(base), own)
    return merged


def _laid_over(base: Any, change: Any, key: str = "") -> Any:
    """Tables merge, and so do branches of one name. Anything else is replaced."""
    if key == "branches" and base and isinstance(change, list) and all(isinstance(each, dict) for each in change):
        old, new = ({str(branch.get("name")): branch for branch in branches} for branches in (base, change))
        return list(_laid_over(old, new).values())
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {name: _laid_over(base.get(name), value, name) for name, value in change.items()}
    return change
