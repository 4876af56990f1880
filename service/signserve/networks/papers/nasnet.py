"""NASNet-Mobile (Zoph et al., 2018; NASNet-A, 4 @ 1056), from the cells of timm's large one."""

from timm.layers.pool2d_same import AvgPool2dSame
from timm.models.nasnet import CellStem0, CellStem1, FirstCell, NormalCell, ReductionCell0, ReductionCell1
from torch import Tensor, nn

_STEM, _WIDTH = 32, 44
_PADDING = "same"


class NasnetMobile(nn.Module):
    """NASNet-Mobile without its head."""

    width = 24 * _WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Sequential(nn.Conv2d(3, _STEM, 3, stride=2, bias=False), nn.BatchNorm2d(_STEM, eps=1e-3))
        self.first_stem = CellStem0(_STEM, _WIDTH // 4, _PADDING)
        self.second_stem = CellStem1(_STEM, _WIDTH // 2, _PADDING)
        self.cells = nn.ModuleList(_stack(_WIDTH, earlier=_WIDTH, latest=2 * _WIDTH))
        for reduction, width in ((ReductionCell0, 2 * _WIDTH), (ReductionCell1, 4 * _WIDTH)):
            self.cells.append(reduction(3 * width, width, 3 * width, width, _PADDING))
            self.cells.extend(_stack(width, earlier=3 * width, latest=4 * width))
        for layer in self.modules():
            if isinstance(layer, AvgPool2dSame):
                # To leave the padding out, timm pools a constant mask, which OpenVINO cannot compile.
                layer.count_include_pad = True

    def forward(self, pictures: Tensor) -> Tensor:
        """Return the pooled features of NCHW pictures."""
        entry = self.entry(pictures)
        earlier = self.first_stem(entry)
        latest: Tensor = self.second_stem(entry, earlier)
        for cell in self.cells:
            earlier, latest = latest, cell(latest, earlier)
        return latest.relu().mean((2, 3))


def _stack(width: int, earlier: int, latest: int) -> list[nn.Module]:
    """Return four cells. Each reads the two maps before it; `earlier` and `latest` are the first one's channels."""
    first = FirstCell(earlier, width // 2, latest, width, _PADDING)
    return [first, *(NormalCell(each, width, 6 * width, width, _PADDING) for each in (latest, 6 * width, 6 * width))]
