"""Writes an evaluation as one self-contained HTML file."""

import base64
from collections.abc import Sequence
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from signserve.errors import SetupError
from signserve.evaluation.analysis import Analysis
from signserve.evaluation.scores import Outcome, percent
from signserve.media.files import read_file
from signserve.media.image import decode_still
from signserve.recognition.pipeline import Pipeline
from signserve.recognition.sources import kind_of
from signserve.store.manifest import NONE_LABEL, Manifest

_MAX_MISTAKES, _MAX_MISSES = 24, 8
_THUMBNAIL_SIDE = 240


def write_report(
    path: Path, analysis: Analysis, outcomes: Sequence[Outcome], manifest: Manifest, pipeline: Pipeline
) -> None:
    """Write the scores, the charts and the most confident mistakes to `path`."""
    # For an example of no sign, only `ok` is a mistake.
    wrong = [each for each in outcomes if (each.ok if each.label == NONE_LABEL else not each.right)]
    surest = sorted((each for each in wrong if each.ranking), key=lambda each: -each.probability)
    shown = surest[:_MAX_MISTAKES] + [each for each in wrong if not each.ranking][:_MAX_MISSES]

    templates = Environment(
        loader=PackageLoader("signserve.evaluation", "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["percent"] = percent
    page = templates.get_template("report.html").render(
        analysis=analysis,
        curves=manifest.curves,
        mistakes=[(outcome, _thumbnail(outcome.path, pipeline)) for outcome in shown],
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None


def _thumbnail(path: Path, pipeline: Pipeline) -> str:
    """Return a small JPEG in base64, of a picture or of the middle of a clip."""
    content = read_file(path)
    if kind_of(content) == "clip":
        clip = pipeline.open_clip(content)
        # At this rate, the last frame that is decoded lies half way through.
        *_, (_, frame) = clip.frames(1.5 / max(clip.duration_s, 0.01))
    else:
        frame = decode_still(content, pipeline.settings.max_pixels)
    return base64.b64encode(cv2.imencode(".jpg", frame.shrunk(_THUMBNAIL_SIDE).pixels[..., ::-1])[1].tobytes()).decode()
