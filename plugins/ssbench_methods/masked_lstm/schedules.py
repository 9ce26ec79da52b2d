"""Which time steps have a loss, and with what weight.

A schedule is a module from the progress of training to (time steps, their weights).
"""

import torch
from torch import Tensor, nn

_RISING_STAGES = 64


def mask_lags(length: int, mask: float) -> list[int]:
    """Distances from the last step. `remaining` is never rounded, which would give other lags."""
    lags, remaining = [], float(length)
    while remaining >= 1:
        remaining = min(remaining / mask, remaining - 1)
        lags.append(int(remaining))
    return lags


def mask_weights(length: int, mask: float) -> Tensor:
    """1 at the time steps that the mask keeps, and 0 at the others."""
    weights = torch.zeros(length)
    weights[[length - 1 - lag for lag in mask_lags(length, mask)]] = 1
    return weights


def rising_weights(length: int) -> Tensor:
    """A row for each stage of a mask that grows geometrically, from all steps to the last alone."""
    masks = (length + 1) ** torch.linspace(0, 1, _RISING_STAGES)
    return torch.stack([mask_weights(length, mask) for mask in masks.tolist()])


class Staged(nn.Module):
    """Follows the rows of a (stages, time steps) table, each for an equal share of training."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        used = table.any(dim=0).nonzero()[:, 0]
        self.times = nn.Buffer(used, persistent=False)
        self.table = nn.Buffer(table[:, used], persistent=False)

    def forward(self, progress: Tensor) -> tuple[Tensor, Tensor]:
        if len(self.table) == 1:
            return self.times, self.table[0]
        stage = (progress * len(self.table)).long().clamp(max=len(self.table) - 1)
        return self.times, self.table.index_select(0, stage[None])[0]


class Redrawn(nn.Module):
    """The last step and `count` - 1 others, whose lags are drawn log-uniformly without repeats."""

    def __init__(self, weights: Tensor, count: int) -> None:
        super().__init__()
        lags = torch.arange(len(weights) - 1.0, -1, -1)
        self.count = count
        self.weights = nn.Buffer(weights, persistent=False)
        # The width of [lag, lag + 1) on a log scale. It is infinite at lag 0, which always wins.
        self.rates = nn.Buffer((1 / lags).log1p(), persistent=False)

    def forward(self, progress: Tensor) -> tuple[Tensor, Tensor]:
        # The winners of a race of exponential clocks are a weighted draw without replacement.
        speeds = self.rates / torch.empty_like(self.rates).exponential_()
        times = speeds.topk(self.count).indices
        return times, self.weights.index_select(0, times)
