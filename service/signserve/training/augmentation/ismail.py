"""The augmentation of Ismail, Dawwd and Ali (2021), §3.3."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from signserve.runtime import Array

_KERNEL = np.ones((3, 3), np.uint8)
_FILTERS: tuple[Callable[[Array], Array], ...] = (
    lambda crop: cv2.addWeighted(crop, 2, cv2.blur(crop, (3, 3)), -1, 0),
    lambda crop: cv2.GaussianBlur(crop, (3, 3), 0),
    lambda crop: cv2.medianBlur(crop, 3),
    lambda crop: cv2.blur(crop, (3, 3)),
    lambda crop: cv2.erode(crop, _KERNEL),
    lambda crop: cv2.dilate(crop, _KERNEL),
)


def augment_as_ismail(crops: Tensor) -> Tensor:
    """Rotate, zoom, shift, brighten, filter, speckle and mirror each crop, in the paper's ranges."""
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    return torch.from_numpy(np.array([_changed(crop, random) for crop in crops.numpy()]))


def _changed(crop: Array, random: Generator) -> Array:
    size = len(crop)
    matrix = cv2.getRotationMatrix2D((size / 2, size / 2), random.uniform(-10, 10), random.uniform(1, 1.2))
    shift = np.outer(random.uniform(-0.1, 0.1, 2) * size, (0, 0, 1))
    crop = cv2.warpAffine(crop, matrix + shift, (size, size), borderMode=cv2.BORDER_REPLICATE)
    crop = cv2.convertScaleAbs(crop, alpha=random.uniform(0.4, 1.2))
    if random.random() < 0.5:
        crop = _FILTERS[random.integers(len(_FILTERS))](crop)
    if random.random() < 0.15:
        rows, columns = random.integers(size, size=(2, size * size // 200))
        crop[rows, columns] = random.choice([0, 255], (len(rows), 1))
    return crop[:, ::-1] if random.random() < 0.5 else crop
