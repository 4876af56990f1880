"""`signserve predict`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from signserve.cli.options import AsJson, CacheDir, DetectorName, Device, ModelStore
from signserve.errors import SignserveError

if TYPE_CHECKING:
    from signserve.recognition.result import Result


def predict(
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    model: Annotated[str | None, Option(metavar="NAME[:VERSION]", help="Default: asl-alphabet.")] = None,
    as_json: AsJson = False,
    annotate: Annotated[
        Path | None, Option(metavar="DIR", help="Save each picture here with the hands and the answer drawn.")
    ] = None,
    top_k: Annotated[int, Option(help="How many predictions.")] = 5,
    rotate: Annotated[int, Option(help="Turn clockwise first: 0, 90, 180 or 270.")] = 0,
    model_store: ModelStore = None,
    device: Device = None,
    detector: DetectorName = None,
    cache_dir: CacheDir = None,
) -> None:
    """Read the sign in each picture. A bad file is reported, and the others are still read."""
    from signserve.cli.annotation import save_annotated
    from signserve.recognition.recognizer import Recognizer, read_file

    recognizer = Recognizer(model, model_store=model_store, device=device, detector=detector, cache_dir=cache_dir)
    failed = False
    for file in files:
        try:
            content = read_file(file)
            result = recognizer.predict(content, top_k=top_k, rotate=rotate, landmarks=annotate is not None)
            if annotate:
                frame = recognizer.pipeline.decode(content).rotated(rotate)
                save_annotated(frame, result, _summary(result), annotate, file.stem)
        except SignserveError as error:
            failed = True
            print(f"{file}: {error}", file=sys.stderr)
            if as_json:
                # Keeps one line for each file, in the form of a batch's failed item.
                print(json.dumps({"status": "error", "error": {"code": error.code, "detail": str(error)}}))
        else:
            print(result.model_dump_json() if as_json else f"{file}: {_summary(result)}")
    raise Exit(int(failed))


def _summary(result: "Result") -> str:
    if result.status == "no_hand":
        text = "no hand"
    else:
        best = f"{result.predictions[0].label} {result.predictions[0].probability:.0%}"
        text = best if result.status == "ok" else f"uncertain (nearest: {best})"
    return ", ".join([text, *(hint.replace("_", " ") for hint in result.hints)])
