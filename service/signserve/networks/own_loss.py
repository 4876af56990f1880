"""For a layer that learns from more than the classifier's error."""

from torch import Tensor, nn


class WithOwnLoss(nn.Module):
    def loss(self, targets: Tensor) -> Tensor:
        """Of the last batch that it was shown in training mode."""
        raise NotImplementedError
