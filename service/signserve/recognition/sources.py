"""The forms of input that the pipeline reads."""

from signserve.hands import Hand
from signserve.media.clip import FrameList
from signserve.media.frame import Picture
from signserve.media.image import Decodable, decode_still, is_clip_file
from signserve.recognition.landmarks import LandmarksBody
from signserve.store.manifest import Kind

type Still = Decodable | LandmarksBody
# Anything that can be predicted. Bytes may be those of a clip.
type Source = Still | FrameList


def kind_of(source: Source) -> Kind:
    """Return whether a source is a clip or an image. Landmarks count as an image."""
    is_clip = isinstance(source, FrameList) or (isinstance(source, bytes) and is_clip_file(source))
    return "clip" if is_clip else "image"


def decode(still: Still, rotate: int, max_pixels: int) -> tuple[Picture, list[Hand]]:
    """Return a still upright: as a `Frame` with no hands yet, or as a bare `Picture` with a client's hands."""
    if isinstance(still, LandmarksBody):
        return still.upright(rotate)
    return decode_still(still, max_pixels).rotated(rotate), []
