"""Lets a layer add a loss of its own to the classifier's."""

from torch import Tensor, nn


class WithAuxiliaryLoss(nn.Module):
    """A layer whose own loss is added to the cross-entropy during training."""

    def loss(self, targets: Tensor) -> Tensor:
        """Return the loss of the last batch that this layer saw in training mode."""
        raise NotImplementedError
