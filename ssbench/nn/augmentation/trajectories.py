"""Changes to (rows, time, channels) whose first two channels are a pen's displacements."""

from math import radians

import torch
from torch import Tensor, nn

from ssbench.nn.affine import linear_maps


class Slant(nn.Module):
    """At magnitude 1, rotates by up to 20°, shears by up to 0.3 and stretches by about 30%."""

    def __init__(self, magnitude: float) -> None:
        super().__init__()
        self._magnitude = magnitude

    def forward(self, inputs: Tensor) -> Tensor:
        draws = inputs.new_empty(len(inputs), 4).uniform_(-self._magnitude, self._magnitude)
        angle, shear, stretch = draws[:, 0], draws[:, 1], (0.3 * draws[:, None, 2:]).exp()
        if inputs.shape[2] == 1:
            return inputs * stretch[..., :1]
        linear = linear_maps(radians(20) * angle, 0.3 * shear, torch.zeros_like(shear))
        moves = (inputs[:, :, None, :2] * linear[:, None]).sum(3) * stretch
        return torch.cat([moves, inputs[..., 2:]], 2)


class Mirror(nn.Module):
    """Turns half of the trajectories from left to right."""

    def forward(self, inputs: Tensor) -> Tensor:
        across = inputs[..., :1]
        kept = torch.rand_like(across[:, :1]) < 0.5
        return torch.cat([across.where(kept, -across), inputs[..., 1:]], 2)


class HideSpan(nn.Module):
    """Zeroes one stretch of up to `largest` of the time."""

    def __init__(self, largest: float) -> None:
        super().__init__()
        self._largest = largest

    def forward(self, inputs: Tensor) -> Tensor:
        size, centre = torch.rand(2, len(inputs), 1, 1, device=inputs.device)
        time = torch.linspace(0, 1, inputs.shape[1], device=inputs.device)[:, None]
        return inputs.masked_fill((time - centre).abs() < size * (self._largest / 2), 0)
