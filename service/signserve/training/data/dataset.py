"""Finds the labelled pictures or clips that a run trains on or scores."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from signserve.errors import DataError, SignserveError
from signserve.media.formats import SIGNATURE_BYTES, VIDEO_FORMATS, file_format, is_photo
from signserve.media.image import is_clip_file
from signserve.store.manifest import NONE_LABEL
from signserve.training.data.layout import labelled_files
from signserve.training.data.names import folded, is_bare_part, part_of, tidy
from signserve.training.recipe import AuxiliaryData, Recipe

_ANY_LABEL = "*"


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


def find_samples(folder: Path) -> list[Sample]:
    """Return the labelled files in a folder. In the flat layout, the folder itself is the group."""
    ((_, samples),) = find_by_folder([folder])
    return samples


def find_by_folder(folders: Sequence[Path]) -> Found:
    """Return each folder's name with its samples."""
    names = [tidy(folder.resolve().name) for folder in folders]
    # By itself, a folder such as `training-photos` is a whole data set.
    several_parts = len({part_of(name) for name in names} - {None}) > 1
    return [
        (name, _samples_in(folder, name, is_part=bool(part_of(name)) and (several_parts or is_bare_part(name))))
        for folder, name in zip(folders, names, strict=True)
    ]


def _samples_in(folder: Path, name: str, is_part: bool) -> list[Sample]:
    samples = []
    for path, parents, label in labelled_files(folder):
        named_by_folder = not parents or (is_part and not part_of(parents[0]))
        group = "/".join((name, *parents) if named_by_folder else parents)
        samples.append(Sample(path, NONE_LABEL if folded(label) == NONE_LABEL else label, group))
    return samples


def clips_and_stills(samples: Iterable[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Split samples into clips and stills, by their content."""
    clips: list[Sample] = []
    stills: list[Sample] = []
    for sample in samples:
        (clips if _is_clip(sample.path) else stills).append(sample)
    return clips, stills


def gather_samples(found: Found, recipe: Recipe) -> list[Sample]:
    """Return the samples that a recipe trains on: the vocabulary's own, and its auxiliary data relabelled."""
    no_sign = {*map(folded, recipe.no_sign)}
    samples = [
        replace(sample, label=NONE_LABEL) if folded(sample.label) in no_sign else sample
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
        # Only an image format that may be animated needs reading in full.
        is_settled = is_photo(start) or file_format(start) in VIDEO_FORMATS
        return is_clip_file(start if is_settled else start + file.read())
    return False
