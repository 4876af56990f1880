"""Converts what Python callers pass into what the pipeline reads."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from signserve.errors import InvalidRequestError
from signserve.media.clip import FrameList
from signserve.media.files import read_file
from signserve.media.image import Decodable, frame_of_image
from signserve.recognition.bodies import source_of_json
from signserve.recognition.sources import Source
from signserve.runtime import Array

type File = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | Array
# A sequence is the frames of a clip, and a mapping is a JSON body of the HTTP API, such as landmarks.
type Media = File | Sequence[File] | Mapping[str, Any]

# Frames, height, width and channels.
_CLIP_DIMENSIONS = 4


def source_of(media: Any, max_pixels: int) -> Source:
    """Return the pipeline's form of one picture, clip or body. Files are read now."""
    if isinstance(media, Mapping):
        return source_of_json(media)
    if isinstance(media, list | tuple) or getattr(media, "ndim", 0) == _CLIP_DIMENSIONS:
        return FrameList([_content(frame, max_pixels) for frame in media])
    return _content(media, max_pixels)


def _content(file: object, max_pixels: int) -> Decodable:
    if isinstance(file, str | os.PathLike):
        return read_file(Path(file))
    if isinstance(file, bytes | bytearray | memoryview):
        return bytes(file)
    if isinstance(file, Image.Image):
        return frame_of_image(file, max_pixels)
    if hasattr(file, "read"):
        if not isinstance(file.read(0), bytes):
            raise InvalidRequestError('This file was opened as text. Open it with the mode "rb".')
        return bytes(file.read())
    if hasattr(file, "__array__"):
        return np.asarray(file)
    raise InvalidRequestError(
        f"A picture is a path, bytes, a binary file, a PIL image or an array, and this is a {type(file).__name__}."
    )
