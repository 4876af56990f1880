"""The RB-BPGANN of Khotimah et al. (2017): a rule sends a hand to one of three small networks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class RuleGroups(nn.Module):
    """The encoder `rule-groups-v1`, whose options are chosen by `signserve.training.search.genetic`.

    `low` and `high` are each measure's range. Each test of `rule` is a measure, a side (1 or -1) and a threshold. A
    hand belongs to the group of the first test in which `side * (measure - threshold)` is positive, or else to the last
    group. `selected` lists the measures that each group's network reads.
    """

    low: Tensor
    span: Tensor
    masks: Tensor

    def __init__(
        self,
        low: Sequence[float],
        high: Sequence[float],
        rule: Sequence[tuple[int, int, float]],
        selected: Sequence[Sequence[int]],
        hidden: int = 48,
    ) -> None:
        super().__init__()
        self._rule = rule
        masks = [[float(measure in chosen) for measure in range(len(low))] for chosen in selected]
        self.register_buffer("low", torch.tensor(low), persistent=False)
        self.register_buffer("span", (torch.tensor(high) - self.low).clamp(min=1e-3), persistent=False)
        self.register_buffer("masks", torch.tensor(masks), persistent=False)
        self.networks = nn.ModuleList(nn.Sequential(nn.Linear(len(low), hidden), nn.Tanh()) for _ in selected)
        self.width = (hidden + 1) * len(selected)

    def forward(self, measures: Tensor) -> Tensor:
        """Encode each hand's measures with the network of its group."""
        scaled = (measures - self.low) / self.span - 0.5
        # All but one group's part is zero, so the shared linear head is each network's own output layer and bias.
        parts = [
            torch.cat([network(scaled * mask) * member, member], dim=1)
            for network, mask, member in zip(self.networks, self.masks, memberships(measures, self._rule), strict=True)
        ]
        return torch.cat(parts, dim=1)


def memberships(measures: Tensor, rule: Sequence[tuple[int, int, float]]) -> list[Tensor]:
    """Return, for each group, a column with 1 for the hands that belong to it."""
    groups, rest = [], torch.ones_like(measures[:, :1])
    for measure, side, threshold in rule:
        groups.append(rest * (side * (measures[:, measure : measure + 1] - threshold) > 0).to(measures.dtype))
        rest = rest - groups[-1]
    return [*groups, rest]
