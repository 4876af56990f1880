"""CBAM-3DResNet: Khan et al. (2022), "Evaluating the Efficiency of CBAM-Resnet Using Malaysian Sign Language"."""

from typing import Literal

from torch import Tensor, nn

from signserve.networks.papers.cbam import Cbam
from signserve.networks.standardising import standardised

type Placement = Literal["within-blocks", "before-classifier"]
type Triple = tuple[int, int, int]


class CbamResNet3d(nn.Module):
    """The encoder `cbam-resnet3d-v1`: a 3-D ResNet with attention. The defaults make ResNet-18."""

    def __init__(
        self, attention: Placement, width: int = 64, blocks: int = 2, stem: Triple = (7, 7, 7), channels: int = 3
    ) -> None:
        super().__init__()
        if attention not in ("within-blocks", "before-classifier"):
            raise ValueError("attention is within-blocks or before-classifier")
        layers = [_convolution(channels, width, stem, (1, 2, 2)), nn.ReLU(), nn.MaxPool3d(3, 2, 1)]
        self.width = width
        for stage in range(4):
            for block in range(blocks):
                stride = 2 if stage and not block else 1
                layers.append(_Block(self.width, self.width * stride, stride, attention == "within-blocks"))
                self.width *= stride
        if attention == "before-classifier":
            layers.append(Cbam(self.width))
        self.layers = nn.Sequential(*layers)

    def forward(self, clips: Tensor) -> Tensor:
        """Encode clips shaped batch, time, height, width, channels, with levels from 0 to 255."""
        levels = clips.permute(0, 4, 1, 2, 3).to(next(self.parameters()).dtype) / 255
        features: Tensor = self.layers(standardised(levels)).mean((2, 3, 4))
        return features


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, attend: bool) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, (3, 3, 3), stride),
            nn.ReLU(),
            _convolution(outputs, outputs, (3, 3, 3), 1),
            Cbam(outputs) if attend else nn.Identity(),
        )
        self.shortcut = _convolution(inputs, outputs, (1, 1, 1), stride) if stride > 1 else nn.Identity()

    def forward(self, video: Tensor) -> Tensor:
        summed: Tensor = self.residual(video) + self.shortcut(video)
        return summed.relu()


def _convolution(inputs: int, outputs: int, kernel: Triple, stride: int | Triple) -> nn.Module:
    steps, height, width = kernel
    padding = (steps // 2, height // 2, width // 2)
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, (steps, height, width), stride, padding, bias=False), nn.BatchNorm3d(outputs)
    )
