"""Works out the group and the label of each file in a data folder, from the folders that it is in.

The layouts are `<label>/<file>` and `<group>/<label>/<file>`. Either may sit under `train`, `valid` and `test`.
"""

import logging
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from signserve.errors import DataError
from signserve.media.files import visible_files
from signserve.training.data.names import folded, part_of, tidy

log = logging.getLogger(__name__)

_LAYOUTS = "<label>/<file> or <group>/<label>/<file>"
# Deeper than any layout, so that files which fit none are noticed.
_MAX_DEPTH = 8
# Above this share, files that do not fit are a second layout and not strays.
_MAX_STRAYS = 0.25
_TEXT_SUFFIXES = {".csv", ".json", ".md", ".txt", ".xml", ".yaml", ".yml"}
# Where annotation tools put the pictures of all labels.
_PICTURE_FOLDERS = {"images", "img", "imgs", "jpegimages", "data"}
# Roboflow writes it beside the pictures, with a suffix for each format.
_ANNOTATIONS_PREFIX = "_annotations."


class LabelledFile(NamedTuple):
    """A file, the folders above its label, and the label."""

    path: Path
    parents: tuple[str, ...]
    label: str


def labelled_files(folder: Path) -> list[LabelledFile]:
    """Return the files of a data folder that fit its layout, or raise if too many do not."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    paths = [path for depth in range(1, _MAX_DEPTH) for path in visible_files(folder, "*/" * depth + "*")]
    texts = {path for path in (*visible_files(folder, "*"), *paths) if path.suffix.lower() in _TEXT_SUFFIXES}
    files = [_located(path, folder) for path in paths if path not in texts]
    if not files:
        raise DataError(f"{folder} holds no pictures or clips as {_LAYOUTS}.")

    labelled = _in_label_folders(files, texts)
    if not labelled:
        export = " If it is a COCO or YOLO export, its annotations are not read." if texts else ""
        raise DataError(
            f"{folder} has no folders named for labels: its files are like {files[0].path}.{export} "
            f"Arrange the files as {_LAYOUTS}."
        )
    fitting = _at_usual_depth(labelled)
    if skipped := sorted({*files} - {*fitting}):
        # Many data sets come with test pictures whose labels are withheld.
        withheld = [each for each in {*files} - {*labelled} if part_of((*each.parents, each.label)[0]) == "test"]
        if len(skipped) - len(withheld) > _MAX_STRAYS * (len(files) - len(withheld)):
            raise DataError(
                f"{len(skipped)} of the {len(files)} files in {folder} do not fit one layout, such as "
                f"{skipped[0].path}. Arrange them all as {_LAYOUTS}, or name the folder that holds them so."
            )
        log.warning("Skipping %d file(s) outside the labels' folders, such as %s", len(skipped), skipped[0].path)
    return fitting


def _located(path: Path, folder: Path) -> LabelledFile:
    *parents, label = map(tidy, path.parent.relative_to(folder).parts)
    # An archive that is unpacked into a folder of its own name gives `x_train/x_train`.
    return LabelledFile(path, tuple(name for name, _ in groupby(parents)), label)


def _in_label_folders(files: list[LabelledFile], texts: set[Path]) -> list[LabelledFile]:
    """Return the files whose folder is named for a label, and not for a part or for pictures in general."""
    annotated = {path.parent for path in texts if path.name.startswith(_ANNOTATIONS_PREFIX)}
    files = [each for each in files if each.path.parent not in annotated]
    siblings: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for each in files:
        siblings[each.parents].add(each.label)
    # `train` and `test` are signs too, where they stand beside other signs or are all that there is.
    if list(map(len, siblings.values())) == [1] and not texts:
        return files
    labels = {label for names in siblings.values() if not all(map(_is_structural, names)) for label in names}
    return [each for each in files if each.label in labels]


def _is_structural(name: str) -> bool:
    return bool(part_of(name)) or folded(name) in _PICTURE_FOLDERS


def _at_usual_depth(files: list[LabelledFile]) -> list[LabelledFile]:
    """Return the files that are as deep as most are. Each part may have a layout of its own."""
    by_part: dict[str | None, list[LabelledFile]] = defaultdict(list)
    for each in files:
        by_part[each.parents[0] if each.parents and part_of(each.parents[0]) else None].append(each)
    fitting = []
    for part, members in by_part.items():
        ((depth, _),) = Counter(len(each.parents) for each in members).most_common(1)
        # The part, if there is one, and a signer.
        if depth <= bool(part) + 1:
            fitting += [each for each in members if len(each.parents) == depth]
    # Labels at the top cannot stand beside parts, so the fewer of the two are strays.
    flat, grouped = [each for each in fitting if not each.parents], [each for each in fitting if each.parents]
    return sorted(flat if len(flat) > len(grouped) else grouped)
