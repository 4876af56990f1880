"""Reads what folder names mean: which part of a data set, which signer, and which label."""

import re
import unicodedata

_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FILLER = re.compile(r"(data|set|images|split)+$")
# Usual names for pictures without a hand. They are words too, so the name alone does not settle it.
_NO_HAND_LABELS = {"nothing", "blank", "empty", "background"}


def tidy(name: str) -> str:
    """Return a name in composed form, without stray spaces."""
    # macOS stores names decomposed, which would make two labels of one.
    return " ".join(unicodedata.normalize("NFC", name).split()) or name


def folded(name: str) -> str:
    """Return the form that all the spellings of a name share."""
    return tidy(name).lower()


def may_mean_no_hand(label: str) -> bool:
    """Return whether data sets commonly give this name to their pictures without a hand."""
    return folded(label) in _NO_HAND_LABELS


def is_bare_part(name: str) -> bool:
    """Return whether a name says which part of a data set it is, and nothing else."""
    return folded(name) in _PARTS


def part_of(group: str) -> str | None:
    """Return `train`, `valid` or `test` for a group in a folder with a name such as `test` or `asl_test`."""
    spelled = _WORD.findall(group.partition("/")[0])
    words = [word for each in spelled if (word := _FILLER.sub("", each.lower()))]
    # Before another word, Val is a signer's first name.
    parts = {_PARTS[word] for word in words if word in _PARTS and (word != "val" or word == words[-1])}
    return parts.pop() if len(parts) == 1 else None


def signer_of(group: str) -> str:
    """Return a group's name without its part. A bare part splits pictures and not people, so it gives ""."""
    return folded(group.partition("/")[2] if part_of(group) else group)
