"""Finds labelled pictures or clips in `<label>/<file>` and `<group>/<label>/<file>` folders.

Either layout may sit under `train`, `valid` and `test`.
"""

import logging
import random
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from signserve.errors import DataError, SignserveError
from signserve.media.files import visible_files
from signserve.media.formats import SIGNATURE_BYTES
from signserve.media.image import is_clip_file
from signserve.store.manifest import NONE_LABEL
from signserve.training.recipe import AuxiliaryData, Recipe

log = logging.getLogger(__name__)

_ANY_LABEL = "*"
_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Sample:
    """One labelled file."""

    path: Path
    label: str
    # One signer, or one source. Groups of one name in two folders are the same people.
    group: str
    auxiliary: AuxiliaryData | None = None

    @property
    def is_own(self) -> bool:
        """Whether it counts as this vocabulary's own. An auxiliary sign is only a stand-in, and is not scored."""
        return not self.auxiliary or self.auxiliary.scored

    @property
    def is_pose(self) -> bool:
        """Whether it is only material for synthetic negatives, and no example itself."""
        return bool(self.auxiliary and self.auxiliary.decoys)


# Each DATA folder's name and samples.
type Found = list[tuple[str, list[Sample]]]


def part_of(group: str) -> str | None:
    """Return `train`, `valid` or `test` for a group in a folder of such a name, and otherwise None."""
    return _PARTS.get(group.partition("/")[0].lower())


def signer_of(group: str) -> str:
    """Return a group's name without its part. A bare part splits pictures and not people, so it gives ""."""
    return group.partition("/")[2] if part_of(group) else group


def find_samples(folder: Path) -> list[Sample]:
    """Return the labelled files in a folder. In the flat layout, the folder itself is the group."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    by_depth: dict[int, list[Sample]] = defaultdict(list)
    for path in [*visible_files(folder, "*/*"), *visible_files(folder, "*/*/*"), *visible_files(folder, "*/*/*/*")]:
        *groups, label, _ = _text(path.relative_to(folder).as_posix()).split("/")
        if not groups or (part_of(_name(folder)) and not part_of(groups[0])):
            groups.insert(0, _name(folder))
        if len(groups) == 1 or (len(groups) == 2 and part_of(groups[0])):
            label = NONE_LABEL if label.lower() == NONE_LABEL else label
            by_depth[len(path.parts)].append(Sample(path, label, "/".join(groups)))
    if not by_depth:
        raise DataError(f"{folder} holds no pictures or clips as <label>/<file> or <group>/<label>/<file>.")
    # A few files at another depth are notes or strays, not a second layout.
    *others, samples = sorted(by_depth.values(), key=len)
    if strays := [stray for other in others for stray in other]:
        log.warning("Skipping %d file(s) at another depth than the rest, such as %s", len(strays), strays[0].path)
    return samples


def find_by_folder(folders: Sequence[Path]) -> Found:
    """Return each folder's name with its samples."""
    return [(_name(folder), find_samples(folder)) for folder in folders]


def clips_and_stills(samples: Iterable[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Split samples into clips and stills, by their content."""
    clips: list[Sample] = []
    stills: list[Sample] = []
    for sample in samples:
        (clips if _is_clip(sample.path) else stills).append(sample)
    return clips, stills


def gather_samples(found: Found, recipe: Recipe) -> list[Sample]:
    """Return the samples that a recipe trains on: the vocabulary's own, and its auxiliary data relabelled."""
    samples = [
        replace(sample, label=NONE_LABEL) if sample.label in recipe.no_sign else sample
        for name, own in found
        if name not in recipe.lenders
        for sample in own
    ]
    for auxiliary in recipe.borrow:
        offered = [sample for name, own in found if name == auxiliary.source for sample in own]
        if not offered:
            raise DataError(f"The recipe borrows from a DATA folder named {auxiliary.source}. Add it.")
        samples += _relabelled(offered, auxiliary, random.Random(recipe.seed))
    return samples


def _relabelled(offered: list[Sample], auxiliary: AuxiliaryData, chooser: random.Random) -> list[Sample]:
    if absent := auxiliary.labels.keys() - {_ANY_LABEL, *(sample.label for sample in offered)}:
        raise DataError(f"The recipe borrows the labels {sorted(absent)}, which {auxiliary.source} lacks.")
    folders: dict[Path, list[Sample]] = defaultdict(list)
    for sample in offered:
        if label := auxiliary.labels.get(sample.label, auxiliary.labels.get(_ANY_LABEL)):
            folders[sample.path.parent].append(replace(sample, label=label, auxiliary=auxiliary))
    return [
        sample
        for members in folders.values()
        for sample in (chooser.sample(members, min(len(members), auxiliary.limit)) if auxiliary.limit else members)
    ]


def _is_clip(path: Path) -> bool:
    # A file that cannot be read is reported when its turn comes.
    with suppress(OSError, SignserveError), path.open("rb") as file:
        start = file.read(SIGNATURE_BYTES)
        return is_clip_file(start + file.read() if start.startswith(b"GIF") else start)
    return False


def _name(folder: Path) -> str:
    return _text(folder.resolve().name)


def _text(name: str) -> str:
    # macOS stores names decomposed, which would make two labels of one.
    return unicodedata.normalize("NFC", name)
