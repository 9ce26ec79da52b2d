"""Optimisers and schedules, described so that the loop can build fused, capturable ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Adam:
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    """Decoupled, as in AdamW."""

    def build(self, parameters: Sequence[nn.Parameter], rate: Tensor) -> torch.optim.Optimizer:
        groups = _decay_groups(parameters, self.weight_decay)
        return torch.optim.AdamW(groups, lr=rate, fused=True, capturable=rate.is_cuda)


@dataclass(frozen=True)
class SGD:
    learning_rate: float
    momentum: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0

    def build(self, parameters: Sequence[nn.Parameter], rate: Tensor) -> torch.optim.Optimizer:
        groups = _decay_groups(parameters, self.weight_decay)
        return torch.optim.SGD(
            groups, lr=rate, momentum=self.momentum, nesterov=self.nesterov, fused=True
        )


@dataclass(frozen=True)
class LinearDecay:
    """The full learning rate until `start` of the phase is done, then a straight line to 0."""

    start: float = 2 / 3

    def __call__(self, progress: float) -> float:
        return 1.0 if progress <= self.start else (1 - progress) / (1 - self.start)


def _decay_groups(parameters: Sequence[nn.Parameter], weight_decay: float) -> list[dict[str, Any]]:
    """Biases and normalisation parameters do not decay."""
    groups: dict[float, list[nn.Parameter]] = {}
    for parameter in parameters:
        groups.setdefault(weight_decay if parameter.ndim > 1 else 0.0, []).append(parameter)
    return [{"params": members, "weight_decay": decay} for decay, members in groups.items()]
