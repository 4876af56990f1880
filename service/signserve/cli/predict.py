"""The command `signserve predict`."""

import gc
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from signserve.cli.options import AsJson, given_settings
from signserve.errors import InvalidRequestError, SignserveError

if TYPE_CHECKING:
    from signserve.library.recognizer import Recognizer
    from signserve.media.frame import Frame
    from signserve.recognition.result import Result

# A rate, in frames a second, at which no frame is skipped.
_EVERY_FRAME = 1000


def predict(
    context: Context,
    paths: Annotated[
        list[Path],
        Argument(metavar="FILE|FOLDER", description="A folder stands for the pictures and clips at any depth."),
    ],
    model: Annotated[
        str | None,
        Option(metavar="NAME[:VERSION]", description="Default: asl-alphabet for images, isl-emergency for clips."),
    ] = None,
    as_json: AsJson = False,
    annotate: Annotated[
        Path | None,
        Option(metavar="DIR", description="Save a picture of each file here, with the answer drawn on it."),
    ] = None,
    top_k: Annotated[int, Option(description="How many predictions.")] = 5,
    rotate: Annotated[int, Option(description="Turn clockwise first: 0, 90, 180 or 270.")] = 0,
) -> None:
    """Read the sign in each picture or clip. A bad file is reported, and the others are still read."""
    # Starting makes little garbage, and looking for it would be a tenth of the time that one file takes.
    gc.disable()
    from signserve.cli.annotation import save_annotated
    from signserve.library.recognizer import Recognizer
    from signserve.media.files import read_file

    files = [file for path in paths for file in _files_of(path)]
    recognizer = Recognizer(model, **given_settings(context))
    gc.freeze()
    gc.enable()
    failed = False
    results = recognizer.predict_many(files, top_k=top_k, rotate=rotate)
    for file in files:
        # Lines match files by their order, which the caller does not know for a folder.
        named = {} if files == paths else {"file": str(file)}
        try:
            if annotate:
                # Read once for both the answer and the drawing, since a pipe cannot be read again.
                content = read_file(file)
                result = recognizer.predict(content, top_k=top_k, rotate=rotate, landmarks=True)
                frame = _frame_read(recognizer, content, result).rotated(rotate)
                save_annotated(frame, result, _summary(result), annotate, file.stem)
            else:
                result = next(results)
        except SignserveError as error:
            failed = True
            print(f"{file}: {error}", file=sys.stderr)
            if as_json:
                # Keeps one line for each file, in the form of a batch's failed item.
                print(_json_line(named | {"status": "error", "error": {"code": error.code, "detail": str(error)}}))
        else:
            print(_json_line(named | result.model_dump(mode="json")) if as_json else f"{file}: {_summary(result)}")
    raise Exit(int(failed))


def _files_of(path: Path) -> list[Path]:
    from signserve.media.files import media_files

    if not path.is_dir():
        return [path]
    if not (files := media_files(path)):
        raise InvalidRequestError(f"{path} holds no pictures or clips.")
    return files


def _json_line(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def _frame_read(recognizer: "Recognizer", content: bytes, result: "Result") -> "Frame":
    """Return the picture that the result's hands are in."""
    from signserve.media.image import decode_still

    if result.media.time_s is None:
        return decode_still(content, recognizer.pipeline.settings.max_pixels)
    frames = recognizer.pipeline.open_clip(content).frames(_EVERY_FRAME)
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
