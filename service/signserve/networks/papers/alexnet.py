"""AlexNet on a small binary picture, as in Shamrat et al. (2021)."""

from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import alexnet

# AlexNet's strides leave nothing of 28 pixels. This many leave 2×2 maps, where its own 227 leave 6×6.
_SIDE = 99


class SmallPictureAlexNet(nn.Module):
    """The encoder `alexnet-v1`: AlexNet up to its last hidden layer, adapted to small pictures."""

    width = 4096

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        whole = alexnet(weights="DEFAULT" if pretrained else None)
        self.convolutions = whole.features
        self.dense = whole.classifier[:-1]
        # What the first dense layer would compute from 2×2 maps blown up to 6×6, with a ninth of the weights.
        first = self.dense[1]
        first.weight = nn.Parameter(first.weight.data.view(-1, 256, 2, 3, 2, 3).sum((3, 5)).flatten(1))
        first.in_features = first.weight.shape[1]
        if not pretrained:
            # torchvision leaves torch's default, under which the signal fades through eight layers.
            for layer in self.modules():
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    nn.init.kaiming_normal_(layer.weight)

    def forward(self, pictures: Tensor) -> Tensor:
        """Encode NHWC pictures of one channel, with levels from 0 to 255."""
        levels = pictures.permute(0, 3, 1, 2).to(self.dense[1].weight.dtype) / 127.5 - 1
        enlarged = functional.interpolate(levels, _SIDE, mode="bilinear").expand(-1, 3, -1, -1)
        features: Tensor = self.dense(self.convolutions(enlarged).flatten(1))
        return features
