"""Decodes a picture, as phones and browsers save it, to an upright frame."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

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
from signserve.media.formats import CLIPS, VIDEO_FORMATS, file_format, is_avif_sequence
from signserve.media.frame import Frame

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

# An image file's bytes, an array of pixels, or a frame that is decoded already.
type Decodable = bytes | NDArray[Any] | Frame

# Larger pictures shrink by a whole factor, to no less than this on the long side. A hand a quarter
# of the picture across still fills the landmark network's 224 pixels.
WORKING_SIDE = 960


def is_clip_file(data: bytes) -> bool:
    """Return whether a file is a video, or an animated GIF or AVIF."""
    name = file_format(data)
    if name == "GIF" or is_avif_sequence(data):
        # Any fault is reported when the file is decoded.
        with suppress(Exception), Image.open(io.BytesIO(data), formats=[name]) as image:
            return bool(getattr(image, "is_animated", False))
    return name in VIDEO_FORMATS or is_avif_sequence(data)


def decode_still(picture: Decodable, max_pixels: int) -> Frame:
    """Return an image file or an RGB array as an upright frame, reduced if it is very large."""
    if isinstance(picture, Frame):
        return picture
    if isinstance(picture, bytes):
        return _decode_file(picture, max_pixels)
    return frame_of_image(_image_of_array(picture), max_pixels)


def frame_of_image(image: Image.Image, max_pixels: int) -> Frame:
    """Return a PIL image as an upright frame. The image itself is left as it is."""
    with _reporting_damage(image.format or "given", max_pixels):
        _check_size(image, max_pixels)
        return _frame_of(image, *image.size)


def decode_animation(data: bytes, indexes: Iterable[int], max_pixels: int) -> Iterator[Frame]:
    """Yield these frames of an animated image file, each as it would be read as a still."""
    name = file_format(data)
    with _reporting_damage(name, max_pixels), Image.open(io.BytesIO(data), formats=[name]) as image:
        for index in indexes:
            image.seek(index)
            yield frame_of_image(image, max_pixels)


def _decode_file(data: bytes, max_pixels: int) -> Frame:
    name = file_format(data)
    if name in VIDEO_FORMATS:
        raise UnsupportedMediaError("This is a video file, where one still picture is needed.")
    # OpenCV would decode a JPEG a little sooner, but it prints its warnings into the log.
    with _reporting_damage(name, max_pixels), Image.open(io.BytesIO(data), formats=[name]) as image:
        # Other formats hold several pictures for other reasons: a gain map, a burst, a preview.
        if name in ("GIF", "WEBP", "PNG", "AVIF") and getattr(image, "is_animated", False):
            raise UnsupportedMediaError(f"An animated {name} is not a still picture. Send a clip whole, as {CLIPS}.")
        _check_size(image, max_pixels)
        width, height = image.size
        if name == "JPEG" and (factor := _shrink_factor(image)) > 1:
            image.draft(None, (max(1, width // factor), max(1, height // factor)))
        return _frame_of(image, width, height)


@contextmanager
def _reporting_damage(name: str, max_pixels: int) -> Iterator[None]:
    try:
        yield
    except SignserveError:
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


def _check_size(image: Image.Image, max_pixels: int) -> None:
    if image.width * image.height > max_pixels:
        raise _too_many_pixels(f"The {image.width}×{image.height} image", max_pixels)


def _frame_of(image: Image.Image, width: int, height: int) -> Frame:
    orientation = load_with_orientation(image)
    rgb, factor = _as_rgb(image), _shrink_factor(image)
    return Frame(width, height, np.asarray(rgb.reduce(factor) if factor > 1 else rgb)).oriented(orientation)


def _shrink_factor(image: Image.Image) -> int:
    return max(image.size) // WORKING_SIDE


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
