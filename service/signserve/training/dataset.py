"""Finds labelled pictures or clips in `<label>/<file>` and `<group>/<label>/<file>` folders."""

import logging
import random
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from signserve.errors import DataError, SignserveError
from signserve.media.image import is_clip_file
from signserve.training.recipe import Borrowing, Recipe

log = logging.getLogger(__name__)

_ANY_LABEL = "*"
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass(frozen=True)
class Sample:
    path: Path
    label: str
    # One signer, or one source. Groups of one name in two folders are the same people.
    group: str
    borrowed: Borrowing | None = None

    @property
    def is_pose(self) -> bool:
        """It is no example itself, only material for decoys."""
        return bool(self.borrowed and self.borrowed.decoys)


def find_samples(folder: Path) -> list[Sample]:
    """In the flat layout the folder itself is the group."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    flat = [Sample(path, _text(path.parent), _text(folder.resolve())) for path in _files(folder, "*/*")]
    grouped = [Sample(path, _text(path.parent), _text(path.parents[1])) for path in _files(folder, "*/*/*")]
    # A few files at the other depth are notes or strays, not a second layout.
    strays, samples = sorted([flat, grouped], key=len)
    if strays:
        log.warning("Skipping %d file(s) at another depth than the rest, such as %s", len(strays), strays[0].path)
    if not samples:
        raise DataError(f"{folder} holds no pictures or clips as <label>/<file> or <group>/<label>/<file>.")
    return samples


def clips_and_stills(samples: Iterable[Sample]) -> tuple[list[Sample], list[Sample]]:
    clips: list[Sample] = []
    stills: list[Sample] = []
    for sample in samples:
        (clips if _is_clip(sample.path) else stills).append(sample)
    return clips, stills


def mostly_clips(folders: Sequence[Path]) -> bool:
    clips, stills = clips_and_stills(sample for folder in folders for sample in find_samples(folder))
    return len(clips) > len(stills)


def gather_samples(folders: Sequence[Path], recipe: Recipe) -> list[Sample]:
    found = [(_text(folder.resolve()), find_samples(folder)) for folder in folders]
    samples = [sample for name, own in found if name not in recipe.lenders for sample in own]
    for borrowing in recipe.borrow:
        offered = [sample for name, own in found if name == borrowing.source for sample in own]
        if not offered:
            raise DataError(f"The recipe borrows from a DATA folder named {borrowing.source}. Add it.")
        samples += _borrow(offered, borrowing, random.Random(recipe.seed))
    return samples


def _borrow(offered: list[Sample], borrowing: Borrowing, chooser: random.Random) -> list[Sample]:
    if absent := borrowing.labels.keys() - {_ANY_LABEL, *(sample.label for sample in offered)}:
        raise DataError(f"The recipe borrows the labels {sorted(absent)}, which {borrowing.source} lacks.")
    folders: dict[Path, list[Sample]] = defaultdict(list)
    for sample in offered:
        if label := borrowing.labels.get(sample.label, borrowing.labels.get(_ANY_LABEL)):
            folders[sample.path.parent].append(replace(sample, label=label, borrowed=borrowing))
    return [
        sample
        for members in folders.values()
        for sample in (chooser.sample(members, min(len(members), borrowing.limit)) if borrowing.limit else members)
    ]


def _is_clip(path: Path) -> bool:
    # A file that cannot be read is reported when its turn comes.
    with suppress(OSError, SignserveError), path.open("rb") as file:
        start = file.read(64)
        return is_clip_file(start + file.read() if start.startswith(b"GIF") else start)
    return False


def _files(folder: Path, pattern: str) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.is_file()
        and not any(part.startswith(".") or part.lower() in _CLUTTER for part in path.relative_to(folder).parts)
    ]


def _text(folder: Path) -> str:
    # macOS stores names decomposed, which would make two labels of one.
    return unicodedata.normalize("NFC", folder.name)
