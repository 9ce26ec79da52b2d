"""Gaussian noise, drawn faster on the CPU than `torch.randn` draws it."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

_LEVELS = 1 << 16
_FEWEST_FOR_THE_TABLE = 1 << 13


def add_noise(inputs: Tensor, std: float) -> Tensor:
    """The inputs plus independent N(0, std²) noise, drawn from torch's random state."""
    if not std:
        return inputs
    from_table = inputs.is_cpu and inputs.numel() >= _FEWEST_FOR_THE_TABLE
    return inputs.add(_table_noise(inputs) if from_table else torch.randn_like(inputs), alpha=std)


def _table_noise(like: Tensor) -> Tensor:
    """Look up 16 fresh random bits for each value in a table of the normal's quantiles."""
    from ssbench.nn.cpu_kernels import look_up

    noise, count = torch.empty_like(like, requires_grad=False), like.numel()
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(-(-count // 4))
    look_up(_quantiles(like.dtype), bits.view(np.uint16), out=noise.as_strided((count,), (1,)))
    return noise


@cache
def _quantiles(dtype: torch.dtype) -> Tensor:
    midpoints = (torch.arange(_LEVELS, dtype=torch.float64) + 0.5) / _LEVELS
    quantiles: Tensor = torch.special.ndtri(midpoints)
    return quantiles.to(dtype)
