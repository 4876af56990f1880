"""Recipes: the TOML files that say what to train and how."""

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

# No file has this name: it asks for the recipe that suits the data.
DEFAULT_RECIPE = "default"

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
    """How one member of the ensemble is trained: a `[fitting.NAME]` table."""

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
    """A search that chooses options of the one branch's network before it is fitted: the `[search]` table."""

    method: Literal["genetic", "atom"]
    population: int = Field(ge=4)
    generations: PositiveInt
    # For how long each candidate is fitted.
    steps: PositiveInt
    # For `atom`: each option's least and greatest value. Between two integers, it is one too.
    ranges: dict[str, tuple[int | float, int | float]] = {}


class AuxiliaryData(_Section):
    """Another vocabulary's pictures, used as examples of this one's labels: a `[[borrow]]` table."""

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
    # For a clip model: how many synthetic negatives to make for each file; see `augmentation.negatives`.
    decoys: float = Field(0, ge=0, le=100)
    # Neighbouring files are frames of one movement, so half the negatives are runs of them.
    in_order: bool = False


class Recipe(Architecture, _Section):
    """An architecture, with how to train and calibrate it. Its fields are the keys of a recipe file."""

    description: str = ""
    seed: NonNegativeInt = 0
    # How many augmented views of each file to make; see `augmentation.views` and `augmentation.clip_views`.
    retakes: NonNegativeInt = 4
    # The clips are grey, and filmed before a dark board: augmented views put them in colour, in a room.
    replace_board: bool = False
    # By ensemble member: a branch's name, or under concatenation all their names joined by "+".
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
    borrow: tuple[AuxiliaryData, ...] = ()
    # Markdown for the end of the model card: data, credit and limits.
    card: str = ""

    @model_validator(mode="after")
    def _check_fitting(self) -> Self:
        names = [member.name for member in self.members]
        if set(names) != set(self.fitting):
            raise ValueError(f"[fitting] needs exactly the tables {names}")
        if self.reads == "image" and any(auxiliary.decoys for auxiliary in self.borrow):
            raise ValueError("only a model of clips can learn from decoys")
        for method, network in _SEARCHED_NETWORKS.items():
            if (
                self.search
                and self.search.method == method
                and [each.network.name for each in self.branches] != [network]
            ):
                raise ValueError(f"the {method} search needs a single branch, whose network is {network}")
        return self

    @property
    def named_labels(self) -> list[str]:
        """The labels that the recipe's keys mention."""
        borrowed = [label for auxiliary in self.borrow for label in auxiliary.labels.values()]
        return [*borrowed, *self.unscored, *self.label_weights]

    def with_options(self, options: Mapping[str, Mapping[str, Any]]) -> Self:
        """Return this recipe with its networks' options changed, by branch."""
        changes = [{"name": name, "network": {"options": each}} for name, each in options.items()]
        return self.model_validate(_merged(self.model_dump(mode="json"), {"branches": changes}))

    def with_backbones(self, backbones: Sequence[str]) -> Self:
        """Return this recipe with each of its backbones replaced, in order."""
        names = [branch.name for branch in self.branches if "backbone" in branch.network.options]
        if len(backbones) != len(names):
            raise DataError(f"This recipe takes {len(names)} --backbone, and was given {len(backbones)}.")
        weights = [_BACKBONES.get(backbone.lower(), backbone) for backbone in backbones]
        return self.with_options({name: {"backbone": each} for name, each in zip(names, weights, strict=True)})


def shipped_recipes() -> dict[str, Path]:
    """Return the file of each recipe that comes with signserve, by name."""
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def load_recipe(name_or_file: str) -> Recipe:
    """Read and validate a shipped recipe or a recipe file."""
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
    merged: dict[str, Any] = _merged(_settings_in(base), own)
    return merged


def _merged(base: Any, change: Any, key: str = "") -> Any:
    """Return `change` laid over `base`. Tables merge, and so do branches of one name. Anything else is replaced."""
    if key == "branches" and base and isinstance(change, list) and all(isinstance(each, dict) for each in change):
        old, new = ({str(branch.get("name")): branch for branch in branches} for branches in (base, change))
        return list(_merged(old, new).values())
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {name: _merged(base.get(name), value, name) for name, value in change.items()}
    return change
