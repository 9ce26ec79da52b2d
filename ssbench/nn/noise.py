"""Gaussian noise, drawn faster on the CPU than `torch.randn` draws it."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from ssbench.contracts.problem import Array

_LEVELS = 1 << 16
_CHUNK = 1 << 15  # The indices of a chunk stay in the cache beside the table.
_BITS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


def add_noise(inputs: Tensor, std: float) -> Tensor:
    """The inputs plus independent N(0, std²) noise, drawn from torch's random state."""
    if not std:
        return inputs
    if inputs.is_cpu and inputs.dtype in _BITS and inputs.numel() >= _CHUNK // 4:
        return inputs.add(_table_noise(inputs), alpha=std)
    return inputs.add(torch.randn_like(inputs), alpha=std)


def _table_noise(like: Tensor) -> Tensor:
    """Look up 16 fresh random bits for each value in a table of the normal's quantiles."""
    noise = torch.empty_like(like, requires_grad=False)
    values = noise.as_strided((noise.numel(),), (1,)).view(_BITS[like.dtype]).numpy()
    bits = np.random.SFC64(int(torch.randint(1 << 62, ())))
    table = _quantiles(like.dtype)
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK]
        draws = bits.random_raw(-(-len(chunk) // 4)).view(np.uint16)
        table.take(draws[: len(chunk)], out=chunk, mode="wrap")
    return noise


@cache
def _quantiles(dtype: torch.dtype) -> Array:
    """As integers with the same bits, because NumPy has no bfloat16."""
    midpoints = (torch.arange(_LEVELS, dtype=torch.float64) + 0.5) / _LEVELS
    table: Array = torch.special.ndtri(midpoints).to(dtype).view(_BITS[dtype]).numpy()
    return table
