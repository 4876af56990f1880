"""The convolutional autoencoder of ASODCAE-SLR, alone and on top of its capsules."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from signserve.networks.auxiliary_loss import WithAuxiliaryLoss
from signserve.networks.papers.capsules import CAPSULE, Capsules


class Autoencoder(WithAuxiliaryLoss):
    """The encoder `autoencoder-v1`, which convolves along the capsules' poses with a channel for each capsule."""

    def __init__(
        self, classes: int, filters: int = 32, code: int = 16, dropout: float = 0.5, reconstruction: float = 1
    ) -> None:
        super().__init__()
        self.width = code * CAPSULE // 4
        self._reconstruction = reconstruction
        self.encoder = nn.Sequential(*_halving(classes, filters), nn.Dropout(dropout), *_halving(filters, code))
        self.decoder = nn.Sequential(
            nn.ConvTranspose1d(code, filters, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.ConvTranspose1d(filters, classes, 4, stride=2, padding=1),
        )

    def forward(self, capsules: Tensor) -> Tensor:
        """Return the code for a batch of capsules."""
        code: Tensor = self.encoder(capsules)
        if self.training:
            self._error = functional.mse_loss(self.decoder(code).float(), capsules.float(), reduction="sum") / len(code)
        return code.flatten(1)

    def loss(self, targets: Tensor) -> Tensor:
        """Return the weighted reconstruction error."""
        return self._reconstruction * self._error


class CapsuleAutoencoder(nn.Module):
    """The encoder `capsule-autoencoder-v1`: capsules, and the autoencoder on top of them."""

    def __init__(self, classes: int, **options: Any) -> None:
        super().__init__()
        self.capsules = Capsules(classes)
        self.autoencoder = Autoencoder(classes, **options)
        self.width = self.autoencoder.width

    def forward(self, pictures: Tensor) -> Tensor:
        """Encode NHWC pictures with levels from 0 to 255."""
        # Detached, so that the capsules learn from their margin loss alone.
        code: Tensor = self.autoencoder(self.capsules(pictures).detach())
        return code


def _halving(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv1d(inputs, outputs, 3, stride=2, padding=1, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()]
