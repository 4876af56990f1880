"""Decodes a picture, as phones and browsers save it, to an upright frame."""

import io
import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice, product
from typing import Any

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image

from signserve.errors import (
    InvalidRequestError,
    SignserveError,
    TooLargeError,
    UnreadableMediaError,
    UnsupportedMediaError,
)
from signserve.media.exif import load_with_orientation
from signserve.media.formats import (
    CLIPS,
    VIDEO_FORMATS,
    file_format,
    gif_frame_sizes,
    is_avif_sequence,
    still_webp_header,
)
from signserve.media.frame import Frame, Pixels
from signserve.media.memory import PICTURE_BUDGET, picture_bytes, still_webp_bytes

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

# An image file's bytes, an array of pixels, or a frame that is decoded already.
type Decodable = bytes | NDArray[Any] | Frame
type _Box = tuple[int, int, int, int]

# Larger pictures shrink by a whole factor, to no less than this on the long side. A hand a quarter
# of the picture across still fills the landmark network's 224 pixels.
WORKING_SIDE = 960
_TILE_SIDE = 512
# Up to a phone's usual 12 megapixels, starting a process would take longer than decoding.
_MOST_AVIF_PIXELS_IN_PROCESS = 13_000_000


class CostlyPictureError(Exception):
    """A picture was left undecoded, because decoding it would take more memory than the caller allowed."""


def is_clip_file(data: bytes) -> bool:
    """Return whether a file is a video, or an animated GIF or AVIF."""
    name = file_format(data)
    if name == "GIF":
        return len(list(islice(gif_frame_sizes(data), 2))) > 1
    if is_avif_sequence(data):
        # Any fault is reported when the file is decoded.
        with suppress(Exception), Image.open(io.BytesIO(data), formats=[name]) as image:
            return bool(getattr(image, "is_animated", False))
    return name in VIDEO_FORMATS or is_avif_sequence(data)


def decode_still(picture: Decodable, max_pixels: int) -> Frame:
    """Return an image file or an RGB array as an upright frame, reduced if it is very large."""
    if isinstance(picture, Frame):
        return picture
    if isinstance(picture, bytes):
        return decode_file(picture, max_pixels)
    return frame_of_image(_image_of_array(picture), max_pixels)


def frame_of_image(image: Image.Image, max_pixels: int) -> Frame:
    """Return a PIL image as an upright frame. The image itself is left as it is."""
    with _reporting_damage(image.format or "given", max_pixels):
        _check_size(*image.size, max_pixels)
        return _frame_of(image, *image.size)


def decode_animation(data: bytes, indexes: Iterable[int], max_pixels: int) -> Iterator[Frame]:
    """Yield these frames of an animated image file, each as it would be read as a still."""
    name = file_format(data)
    with _reporting_damage(name, max_pixels), Image.open(io.BytesIO(data), formats=[name]) as image:
        for index in indexes:
            image.seek(index)
            yield frame_of_image(image, max_pixels)


def decode_file(data: bytes, max_pixels: int, max_bytes: float = math.inf) -> Frame:
    """Return an image file as an upright frame, or raise `CostlyPictureError` if that would take over `max_bytes`."""
    name = file_format(data)
    if name in VIDEO_FORMATS:
        raise UnsupportedMediaError("This is a video file, where one still picture is needed.")
    if name == "GIF":
        _check_size(*next(gif_frame_sizes(data), (0, 0)), max_pixels)
    if header := still_webp_header(data):
        _check_size(*header[:2], max_pixels)
        with _reporting_damage(name, max_pixels), _room_for(still_webp_bytes(data, *header), max_bytes):
            return _frame_of_webp(data)
    # OpenCV would decode a JPEG a little sooner, but it prints its warnings into the log.
    with _reporting_damage(name, max_pixels), Image.open(_as_file(data), formats=[name]) as image:
        # Other formats hold several pictures for other reasons: a gain map, a burst, a preview.
        if name in ("GIF", "WEBP", "PNG", "AVIF") and getattr(image, "is_animated", False):
            raise UnsupportedMediaError(f"An animated {name} is not a still picture. Send a clip whole, as {CLIPS}.")
        width, height = image.size
        _check_size(width, height, max_pixels)
        if name == "JPEG" and (factor := _shrink_factor(width, height)) > 1:
            image.draft(None, (max(1, width // factor), max(1, height // factor)))
        with _room_for(picture_bytes(image, data, width, height), max_bytes), closing(image):
            if name == "AVIF" and width * height > _MOST_AVIF_PIXELS_IN_PROCESS:
                return _frame_of_large_avif(data)
            return _frame_of(image, width, height)


def _room_for(cost: int, max_bytes: float) -> AbstractContextManager[None]:
    if cost > max_bytes:
        raise CostlyPictureError
    return PICTURE_BUDGET.reserve(cost)


def _as_file(data: bytes) -> io.BufferedReader:
    # To learn the length of a bare BytesIO, Pillow would copy all of it, while holding the interpreter's lock.
    return io.BufferedReader(io.BytesIO(data))


@contextmanager
def _reporting_damage(name: str, max_pixels: int) -> Iterator[None]:
    try:
        yield
    except (SignserveError, CostlyPictureError):
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels("The image", max_pixels) from None
    except Exception as error:  # Pillow's decoders report damage under a dozen exception types.
        raise UnreadableMediaError(
            f"The {name} image is cut off or damaged. Send the whole file, unchanged."
        ) from error


def _image_of_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype != np.uint8 or not array.size or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise InvalidRequestError(
            f"An array must be uint8 RGB, RGBA or grey, height first; this is {array.dtype} {array.shape}."
        )
    return Image.fromarray(array)


def _check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise _too_many_pixels(f"The {width}×{height} image", max_pixels)


def _frame_of(image: Image.Image, width: int, height: int) -> Frame:
    orientation, factor = load_with_orientation(image), _shrink_factor(*image.size)
    if factor <= 1 or (image.mode == "RGB" and not image.has_transparency_data):
        pixels = _reduced(image, factor)
    else:
        pixels = _reduced_by_tiles(image.crop, *image.size)
    return Frame(width, height, pixels).oriented(orientation)


def _frame_of_large_avif(data: bytes) -> Frame:
    command = [sys.executable, "-P", "-m", "signserve.media.avif_decoder"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.run(command, input=data, capture_output=True, check=True, env=environment)
    frame: Frame = pickle.loads(child.stdout)
    return frame


def _frame_of_webp(data: bytes) -> Frame:
    # OpenCV gives the same pixels as Pillow, with half the memory. An animation of one frame is left to Pillow, since
    # OpenCV prints its faults into the log. Browsers apply no orientation to a WebP.
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ValueError("libwebp cannot decode it")
    height, width, channels = decoded.shape

    def crop(box: _Box) -> Image.Image:
        left, top, right, bottom = box
        order = cv2.COLOR_BGR2RGB if channels == 3 else cv2.COLOR_BGRA2RGBA
        return Image.fromarray(cv2.cvtColor(decoded[top:bottom, left:right], order))

    return Frame(width, height, _reduced_by_tiles(crop, width, height))


def _reduced_by_tiles(crop: Callable[[_Box], Image.Image], width: int, height: int) -> Pixels:
    """Return what `_reduced` would for a whole picture, without making a converted copy of all of it."""
    factor = max(1, _shrink_factor(width, height))
    side = factor * math.ceil(_TILE_SIDE / factor)
    pixels = np.empty((math.ceil(height / factor), math.ceil(width / factor), 3), np.uint8)
    for top, left in product(range(0, height, side), range(0, width, side)):
        tile = _reduced(crop((left, top, min(left + side, width), min(top + side, height))), factor)
        pixels[top // factor : (top + side) // factor, left // factor : (left + side) // factor] = tile
    return pixels


def _reduced(image: Image.Image, factor: int) -> Pixels:
    rgb = _as_rgb(image)
    return np.asarray(rgb.reduce(factor) if factor > 1 else rgb)


def _shrink_factor(width: int, height: int) -> int:
    return max(width, height) // WORKING_SIDE


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        # Pillow clips 16-bit grey to white instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    # A canvas saves an alpha channel even when every pixel is opaque.
    if image.has_transparency_data and not (image.mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255):
        # Over white, as a browser shows it; the colours stored under clear pixels are arbitrary.
        layer = image.convert("RGBA")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _too_many_pixels(subject: str, max_pixels: int) -> TooLargeError:
    return TooLargeError(
        f"{subject} is over the limit of {max_pixels:,} pixels (--max-pixels). "
        "Send it smaller: 640 pixels across is enough."
    )
