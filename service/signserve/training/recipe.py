"""A recipe: the TOML file that says what to train and how."""

import tomllib
from pathlib import Path
from typing import Literal, Self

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


class _Section(BaseModel):
    # A misspelt setting must not be silently ignored.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Fitting(_Section):
    # Training stops at whichever of these two comes first.
    steps: PositiveInt
    epochs: Positive
    batch: int = Field(ge=2)
    learning_rate: Positive
    pretrained: bool = True
    # Glob patterns of parameters that keep their pretrained values.
    frozen: tuple[str, ...] = ()


class Borrowing(_Section):
    """Pictures of another vocabulary that serve as examples of this one's labels."""

    # The name of a DATA folder.
    source: str
    # From its labels to ours; its other labels are left out.
    labels: dict[str, str]
    # At most this many pictures of each label from each group.
    limit: PositiveInt | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    every_hand: bool = False
    # For a source whose look would give its label away to a network that sees pixels.
    landmarks_only: bool = False


class Recipe(Architecture, _Section):
    description: str = ""
    seed: NonNegativeInt = 0
    # How many times each picture is retaken; see `views`.
    retakes: NonNegativeInt = 4
    # By voter: a branch's name, or under concatenation all their names joined by "+".
    fitting: dict[str, Fitting]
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
        return self


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def load_recipe(name_or_file: str) -> Recipe:
    path = shipped_recipes().get(name_or_file, Path(name_or_file))
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError:
        raise DataError(
            f"{name_or_file} is neither a readable file nor one of the recipes: {', '.join(shipped_recipes())}."
        ) from None
    except ValidationError as error:
        raise DataError(f"The recipe {name_or_file} is invalid: {describe_fields(error.errors())}.") from None
    except ValueError as error:
        raise DataError(f"The recipe {name_or_file} is not TOML in UTF-8: {error}.") from None
