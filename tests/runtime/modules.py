"""Modules for the runtimes to run. The converter's process imports this by name."""

import torch
from torch import nn

from signserve.runtime import Input, ModuleSpec


class TwoInTwoOut(nn.Module):
    def __init__(self, weights):
        super().__init__()
        torch.manual_seed(int(weights))
        self.convolution = nn.Conv3d(2, 4, 3)
        self.linear = nn.Linear(5, 4)

    def forward(self, clips, numbers):
        pooled = self.convolution(clips.to(numbers.dtype) / 255).mean((2, 3, 4))
        return pooled + self.linear(numbers), pooled.sum(1, keepdim=True)


def spec(weights=b"1", **options):
    inputs = (Input((2, 4, 6, 6), "uint8"), Input((5,), "float32"))
    return ModuleSpec("tests.runtime.modules:TwoInTwoOut", weights, inputs, **options)


def items(count):
    return list(zip(*(spec.example(count) for spec in spec().inputs), strict=True))


def assert_matches_torch(outputs, item, tolerance, weights=b"1"):
    expected = spec(weights).build()(*(torch.from_numpy(each)[None] for each in item))
    torch.testing.assert_close(
        [torch.from_numpy(output) for output in outputs], [each[0] for each in expected], atol=tolerance, rtol=0
    )


class Squaring(nn.Module):
    """Half precision holds the square of 255, but not of 256."""

    def __init__(self, weights):
        super().__init__()

    def forward(self, numbers):
        return numbers.square()


class ReadingBack(TwoInTwoOut):
    """It waits for the GPU, which no graph may do."""

    def forward(self, clips, numbers):
        return super().forward(clips, numbers + 0 * numbers.sum().item())


class Indexing(nn.Module):
    """On a GPU, an index out of range is a fatal error."""

    def __init__(self, weights):
        super().__init__()
        self.register_buffer("table", torch.arange(4.0))

    def forward(self, indices):
        return self.table[indices.long()]


def spec_of(name):
    return ModuleSpec(f"tests.runtime.modules:{name}", b"", (Input((1,), "float32"),))
