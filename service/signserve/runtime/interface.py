"""The interface that both runtimes implement, which is all that the rest of the package knows of them."""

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
    """The shape and type of one input of a network, without the batch dimension."""

    shape: tuple[int, ...]
    dtype: str

    def example(self, batch: int) -> Array:
        """Return a batch of seeded noise, for tracing and warming up."""
        noise = np.random.default_rng(0).random((batch, *self.shape))
        return (noise * 255 if self.dtype == "uint8" else noise).astype(self.dtype)


@dataclass(frozen=True)
class ModuleSpec:
    """A description of how to build a torch module, which can be made without importing torch.

    `builder` names a function as `package.module:function`, which is called with `weights` and `options`. The module
    takes batches, and returns a tensor or a tuple of tensors.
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
        """Import the builder, and return its module ready for inference."""
        module: nn.Module = pkgutil.resolve_name(self.builder)(self.weights, **self.options)
        return module.eval().requires_grad_(False)


class Runner(Protocol):
    """A loaded network. Any thread may call it."""

    # How it really runs, such as `openvino-bf16` or `cuda-graphs-f16`.
    engine: str

    def __call__(self, *inputs: Array) -> list[Array]:
        """Return the float32 outputs for one item's inputs. Neither has a batch dimension."""


class Runtime(Protocol):
    """Loads networks onto one device."""

    device: str
    # How many threads it takes to keep the device busy.
    concurrency: int

    @property
    def failure(self) -> str | None:
        """Why the device can run nothing more for this process, if it cannot. Only a new process recovers."""

    def load(self, specs: Sequence[ModuleSpec]) -> list[Runner]:
        """Return a warmed-up runner for each spec."""

    def prepare(self, specs: Sequence[ModuleSpec]) -> None:
        """Do ahead of `load`, and for all these specs at once, the work that is slower one spec at a time."""

    def device_memory(self) -> int | None:
        """Return the bytes that this process holds on a GPU, or None on a CPU."""
