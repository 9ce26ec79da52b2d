"""Which operations make a strong image, and how much of each an example gets."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import radians
from typing import Self

import torch
from torch import Tensor, nn

from ssbench.contracts.problem import Invariance


@dataclass(frozen=True)
class Operation:
    name: str
    needs: Invariance | None
    low: float
    high: float
    neutral: float = 0.0
    """The amount that changes nothing."""


@dataclass(frozen=True)
class Policy:
    operations: tuple[Operation, ...]
    draws: int | None = None
    """How many an example draws, with replacement. With None it gets them all."""

    def limited_to(self, allowed: Collection[Invariance]) -> Self:
        kept = (each for each in self.operations if each.needs is None or each.needs in allowed)
        return replace(self, operations=tuple(kept))


POLICIES = {
    "jitter": Policy(
        (
            Operation("rotate", "warp", -radians(20), radians(20)),
            Operation("shear_x", "warp", -0.2, 0.2),
            Operation("shear_y", "warp", -0.1, 0.1),
            Operation("stretch_x", "warp", -0.2, 0.2),
            Operation("stretch_y", "warp", -0.2, 0.2),
            Operation("brightness", "intensity", 0.6, 1.4, neutral=1),
            Operation("contrast", "intensity", 0.6, 1.4, neutral=1),
        )
    ),
    # As FixMatch uses it: Cubuk, Zoph, Shlens and Le 2020, "RandAugment".
    "randaugment": Policy(
        (
            Operation("identity", None, 0, 0),
            Operation("rotate", "warp", -radians(30), radians(30)),
            Operation("shear_x", "warp", -0.3, 0.3),
            Operation("shear_y", "warp", -0.3, 0.3),
            Operation("translate_x", "shift", -0.3, 0.3),
            Operation("translate_y", "shift", -0.3, 0.3),
            Operation("autocontrast", "intensity", 1, 1),
            Operation("equalise", "intensity", 1, 1),
            Operation("posterise", "intensity", 4, 9, neutral=8),
            Operation("solarise", "intensity", 0, 256, neutral=256),
            Operation("colour", "intensity", 0.05, 0.95, neutral=1),
            Operation("sharpness", "intensity", 0.05, 0.95, neutral=1),
            Operation("contrast", "intensity", 0.05, 0.95, neutral=1),
            Operation("brightness", "intensity", 0.05, 0.95, neutral=1),
        ),
        draws=3,
    ),
}


class Amounts(nn.Module):
    """Draws every operation's amount for each example. One that is drawn twice acts once."""

    ranges: Tensor

    def __init__(self, policy: Policy, magnitude: float) -> None:
        super().__init__()
        self._policy = policy
        table = [(each.low, each.high, each.neutral) for each in policy.operations]
        low, high, neutral = torch.tensor(table, dtype=torch.float32).view(-1, 3).T
        ranges = torch.stack([neutral.lerp(low, magnitude), neutral.lerp(high, magnitude), neutral])
        self.register_buffer("ranges", ranges, persistent=False)

    def forward(self, rows: int) -> dict[str, Tensor]:
        low, high, neutral = self.ranges[..., None]
        count, device = len(neutral), neutral.device
        amounts = low.lerp(high, torch.rand(count, rows, device=device))
        if self._policy.draws:
            draws = torch.randint(count, (self._policy.draws, 1, rows), device=device)
            drawn = (draws == torch.arange(count, device=device)[:, None]).any(0)
            amounts = amounts.where(drawn, neutral)
        return {each.name: row for each, row in zip(self._policy.operations, amounts, strict=True)}
