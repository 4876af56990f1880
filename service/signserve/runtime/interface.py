"""What the rest of the package knows of a runtime."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn

type Array = NDArray[Any]
type BatchObserver = Callable[[int], None]


class Input(NamedTuple):
    """One item's shape, without the batch dimension."""

    shape: tuple[int, ...]
    dtype: str

    def example(self, batch: int) -> Array:
        """Seeded noise, for tracing and warming up."""
        noise = np.random.default_rng(0).random((batch, *self.shape))
        return (noise * 255 if self.dtype == "uint8" else noise).astype(self.dtype)


@dataclass(frozen=True)
class Blueprint:
    """How to build a torch module, told without importing torch.

    `builder` names a function as `package.module:function`; it is called with `weights` and `options`.
    The module takes batches and returns a tensor or a tuple of them.
    """

    builder: str
    weights: bytes = field(repr=False)
    inputs: tuple[Input, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    # For small networks, which gain no speed from 16-bit arithmetic.
    full_precision: bool = False
    # Builds the same network rounded to 8 bits, for a processor that is quicker at those.
    int8_builder: str | None = None

    def build(self) -> "nn.Module":
        module: nn.Module = pkgutil.resolve_name(self.builder)(self.weights, **self.options)
        return module.eval().requires_grad_(False)


class Runner(Protocol):
    """One item's inputs to its float32 outputs, with no batch dimension. Any thread may call it."""

    # How it really runs, such as `openvino-bf16` or `cuda-graphs-f16`.
    engine: str

    def __call__(self, *inputs: Array) -> list[Array]: ...


class Runtime(Protocol):
    device: str
    # How many threads it takes to keep the device busy.
    concurrency: int

    def load(self, blueprints: Sequence[Blueprint]) -> list[Runner]:
        """A warm runner for each blueprint."""

    def prepare(self, blueprints: Sequence[Blueprint]) -> None:
        """Does at one go whatever would be slower to do for each as it is loaded."""

    def device_memory(self) -> int | None:
        """The bytes that this process holds on a GPU."""
