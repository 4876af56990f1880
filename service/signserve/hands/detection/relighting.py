"""Relights a hand's crop, so that the landmark network sees ordinary skin whatever the light or the camera."""

import cv2
import numpy as np

from signserve.media.frame import Pixels

# The rows and columns of a crop that hold the palm, as fractions, and how many pixels of them to sample.
_PALM_ROWS, _PALM_COLUMNS, _SAMPLE_SIDE = (0.5, 0.78), (0.38, 0.62), 32
# Red, green and blue as shares of their mean, and the range of that mean, in well-lit skin.
_SKIN_HUE, _SKIN_LEVELS = np.array([1.25, 0.95, 0.8]), (0.43, 0.75)
_MIN_HEADROOM = 1.3
# In the crop's pixels. More contrast would bring out a sensor's noise, or a GIF's dithering.
_BLUR = 1.2
_LEVELS = np.arange(256)[:, None]


def relit(crop: Pixels) -> Pixels:
    """Return a crop with each channel's highlights made white, and with a gamma that gives its palm skin's colour."""
    smooth = cv2.GaussianBlur(crop, (0, 0), _BLUR)
    sample = cv2.resize(smooth, (_SAMPLE_SIDE, _SAMPLE_SIDE), interpolation=cv2.INTER_AREA)
    rows, columns = (slice(*(round(edge * _SAMPLE_SIDE) for edge in span)) for span in (_PALM_ROWS, _PALM_COLUMNS))
    palm = np.median(sample[rows, columns], axis=(0, 1)) + 1
    white = np.maximum(sample.max(axis=(0, 1)), palm * _MIN_HEADROOM).clip(max=256)
    balanced = (palm / white).clip(0.02, 0.97)
    skin = _SKIN_HUE * np.clip(balanced.mean(), *_SKIN_LEVELS)
    table = 255 * (_LEVELS / white).clip(max=1) ** (np.log(skin) / np.log(balanced))
    return np.asarray(cv2.LUT(smooth, table.astype(np.uint8)[:, None]), np.uint8)
