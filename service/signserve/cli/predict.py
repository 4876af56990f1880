"""`signserve predict`."""

import gc
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from signserve.cli.options import AsJson, CacheDir, Device, ModelStore, Shortcuts
from signserve.errors import SignserveError

if TYPE_CHECKING:
    from signserve.media.frame import Frame
    from signserve.recognition.recognizer import Recognizer
    from signserve.recognition.result import Result


def predict(
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    model: Annotated[
        str | None, Option(metavar="NAME[:VERSION]", help="Default: asl-alphabet for images, isl-emergency for clips.")
    ] = None,
    as_json: AsJson = False,
    annotate: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save a picture of each file here, with the answer drawn on it."),
    ] = None,
    top_k: Annotated[int, Option(help="How many predictions.")] = 5,
    rotate: Annotated[int, Option(help="Turn clockwise first: 0, 90, 180 or 270.")] = 0,
    model_store: ModelStore = None,
    device: Device = None,
    shortcuts: Shortcuts = None,
    cache_dir: CacheDir = None,
) -> None:
    """Read the sign in each picture or clip. A bad file is reported, and the others are still read."""
    # Starting makes little garbage, and looking for it would be a tenth of the time that one file takes.
    gc.disable()
    from signserve.cli.annotation import save_annotated
    from signserve.recognition.recognizer import Recognizer, read_file

    recognizer = Recognizer(model, model_store=model_store, device=device, shortcuts=shortcuts, cache_dir=cache_dir)
    gc.freeze()
    gc.enable()
    failed = False
    for file in files:
        try:
            content = read_file(file)
            result = recognizer.predict(content, top_k=top_k, rotate=rotate, landmarks=annotate is not None)
            if annotate:
                frame = _frame_read(recognizer, content, result).rotated(rotate)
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


def _frame_read(recognizer: "Recognizer", content: bytes, result: "Result") -> "Frame":
    """The picture that the result's hands are in."""
    from signserve.media.image import decode_still

    if result.media.time_s is None:
        return decode_still(content, recognizer.pipeline.settings.max_pixels)
    frames = recognizer.pipeline.open_clip(content).frames(1000)
    return next(frame for time_s, frame in frames if round(time_s, 3) >= result.media.time_s)


def _summary(result: "Result") -> str:
    if result.status == "no_hand":
        text = "no hand"
    elif result.text:
        text = f'"{result.text}"'
    else:
        best = f"{result.predictions[0].label} {result.predictions[0].probability:.0%}"
        text = best if result.status == "ok" else f"uncertain (nearest: {best})"
    return ", ".join([text, *(hint.replace("_", " ") for hint in result.hints)])
