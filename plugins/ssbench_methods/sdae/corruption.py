"""The three ways to corrupt an autoencoder's input. What survives is never rescaled."""

from typing import Literal

import torch
from torch import Tensor

from ssbench.nn import add_noise

Noise = Literal["gaussian", "masking", "salt-and-pepper"]


def corrupt(x: Tensor, noise: Noise, level: float, low: Tensor, high: Tensor) -> Tensor:
    """`low` and `high` are each component's pepper and salt."""
    if noise == "gaussian":
        return add_noise(x, level)
    draws = torch.rand(x.shape, device=x.device)
    replacement = 0.0 if noise == "masking" else torch.where(draws < level / 2, low, high)
    return torch.where(draws < level, replacement, x)
