"""Lays an item's inputs out as one row of bytes, and its outputs as one row of floats, so that each is one copy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from signserve.runtime.interface import Array, ModuleSpec


class NetworkInfo(NamedTuple):
    """What the caller of a loaded network must know of it."""

    engine: str
    output_shapes: list[tuple[int, ...]]

    @property
    def output_length(self) -> int:
        """The number of floats in a row of outputs."""
        return sum(map(math.prod, self.output_shapes))

    def unpack(self, row: Array) -> list[Array]:
        """Return the outputs in a row, as views of it."""
        outputs, start = [], 0
        for shape in self.output_shapes:
            outputs.append(row[start : (start := start + math.prod(shape))].reshape(shape))
        return outputs


def input_layout(spec: ModuleSpec) -> np.dtype[Any]:
    """Return the structure of a row of inputs."""
    return np.dtype([(str(number), each.dtype, each.shape) for number, each in enumerate(spec.inputs)], align=True)


def pack(layout: np.dtype[Any], inputs: Sequence[Array], row: Array | None = None) -> Array:
    """Write inputs to the start of a row of bytes, or to a new one, and return it."""
    row = np.empty(layout.itemsize, np.uint8) if row is None else row
    fields = np.ndarray((), layout, row)
    for number, item in enumerate(inputs):
        fields[str(number)] = item
    return row
