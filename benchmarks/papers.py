"""Trains the papers' recipes for stills, and ours, by each paper's protocol and on unseen signers.

    python -m benchmarks.papers DATA WORK [TRIAL...]

DATA holds the data sets. WORK keeps each trial's folders and model, so a second run only scores and times.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from signserve import Recognizer
from signserve.evaluation.scores import markdown_table, percent
from signserve.training.data.dataset import Sample, find_samples

# As many as ASODCAE-SLR has, and like its words with 100 pictures each.
_ELEVEN_WORDS = ["5al-3am", "5ou", "baladya", "bent", "bou", "eben", "jad", "mar2a", "mostawsaf", "radio", "se7a"]

type Splitter = Callable[[list[Sample]], dict[str, list[Sample]]]


def at_random(test: float, valid: float = 0.1) -> Splitter:
    """The papers' protocol. The calibration's share comes out of theirs for training, unless they have one."""

    def split(samples: list[Sample]) -> dict[str, list[Sample]]:
        parts: dict[str, list[Sample]] = {"train": [], "valid": [], "test": []}
        for label in sorted({sample.label for sample in samples}):
            members = [sample for sample in samples if sample.label == label]
            random.Random(label).shuffle(members)
            first, second = round(test * len(members)), round((test + valid) * len(members))
            for part, share in zip(parts, (members[second:], members[first:second], members[:first]), strict=True):
                parts[part] += share
        return parts

    return split


def by_signer(test: str, valid: str) -> Splitter:
    def split(samples: list[Sample]) -> dict[str, list[Sample]]:
        parts: dict[str, list[Sample]] = {}
        for sample in samples:
            part = "test" if sample.group.startswith(test) else "valid" if sample.group == valid else "train"
            parts.setdefault(f"{part}/{sample.group}", []).append(sample)
        return parts

    return split


class Protocol(NamedTuple):
    data: str
    split: Splitter
    labels: list[str] | None = None
    # Another data set's signers, for a model whose own has only one.
    strangers: str | None = None


_PROTOCOLS = {
    "kaggle-random": Protocol("asl-kaggle", at_random(0.1), strangers="asl"),
    "digits-random": Protocol("asl-digits", at_random(0.25)),
    "digits-signers": Protocol("asl-digits", by_signer("massey-", "ankara-1")),
    "sibi-random": Protocol("sibi", at_random(0.3)),
    "sibi-signers": Protocol("sibi", by_signer("erfit-5", "erfit-4")),
    "words-random": Protocol("tunisian-words", at_random(0.3), _ELEVEN_WORDS),
}
# A protocol, a recipe, and any backbones.
_TRIALS = [
    *(f"kaggle-random,{each}" for each in ("ismail-single,densenet121", "ismail-single,vgg16", "ismail-multi")),
    *(f"digits-{split},shamrat" for split in ("random", "signers")),
    *(f"sibi-{split},khotimah" for split in ("random", "signers")),
    "words-random,asodcae",
    *(f"{protocol},default" for protocol in _PROTOCOLS),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("trials", nargs="*", default=_TRIALS, metavar="TRIAL", help="PROTOCOL,RECIPE[,BACKBONE...]")
    parser.add_argument("--only-train", action="store_true")
    arguments = parser.parse_args()
    data, work = arguments.data.resolve(), arguments.work.resolve()
    names = [_trained(trial, data, work) for trial in arguments.trials]
    if not arguments.only_train:
        rows = [_row(trial, name, data, work) for trial, name in zip(arguments.trials, names, strict=True)]
        print(markdown_table(["Trial", "Files", "Top-1", "Strangers", "Classify ms", "Total ms"], rows))


def _trained(trial: str, data: Path, work: Path) -> str:
    protocol, recipe, *backbones = trial.split(",")
    name = trial.replace(",", "-")
    if not (work / "store" / name).exists():
        options = [word for backbone in backbones for word in ("--backbone", backbone)]
        _signserve(work, "train", _laid_out(protocol, data, work), "--name", name, "--recipe", recipe, *options)
    return name


def _laid_out(name: str, data: Path, work: Path) -> Path:
    protocol, folder = _PROTOCOLS[name], work / name
    if not folder.exists():
        samples = [
            each for each in find_samples(data / protocol.data) if each.label in (protocol.labels or [each.label])
        ]
        for part, members in protocol.split(samples).items():
            for sample in members:
                label = "none" if sample.label == "nothing" else sample.label
                link = folder / part / label / f"{sample.group}-{sample.path.name}"
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(sample.path)
    return folder


def _row(trial: str, name: str, data: Path, work: Path) -> list[str]:
    protocol = trial.partition(",")[0]
    score = json.loads(_signserve(work, "evaluate", name, work / protocol / "test", "--json"))
    # A picture of no sign is answered rightly by anything but `ok`.
    files = score["samples"] + score["none_samples"]
    right = score["top1"] * score["samples"] + (1 - (score["none_ok"] or 0)) * score["none_samples"]
    strangers = None
    if others := _PROTOCOLS[protocol].strangers:
        moving = ["--skip-label", "J", "--skip-label", "Z"]
        strangers = json.loads(_signserve(work, "evaluate", name, data / others, *moving, "--json"))["top1"]

    recognizer = Recognizer(name, model_store=work / "store")
    frames = [path.read_bytes() for path in sorted((data / "frames").rglob("*.jpg"))]
    latencies = [recognizer.predict(frame).latency_ms for frame in frames * 4][len(frames) :]
    classify, total = (statistics.median(getattr(each, stage) for each in latencies) for stage in ("classify", "total"))
    return [trial, str(files), percent(right / files), percent(strangers), f"{classify:.1f}", f"{total:.1f}"]


def _signserve(work: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "signserve", *map(str, arguments), "--model-store", str(work / "store")]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    main()
