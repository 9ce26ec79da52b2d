"""Gaussian noise, drawn faster than `torch.randn` draws it."""

import torch
from torch import Tensor

from ssbench.nn.kernels import kernels_for, suits_a_kernel

_FEWEST_ON_A_CPU = 1 << 13


def add_noise(inputs: Tensor, std: float) -> Tensor:
    """The inputs plus independent N(0, std²) noise, drawn from torch's random state."""
    return inputs.add(_noise_like(inputs), alpha=std) if std else inputs


def _noise_like(inputs: Tensor) -> Tensor:
    count = inputs.numel()
    suits = count >= _FEWEST_ON_A_CPU if inputs.is_cpu else suits_a_kernel(inputs, count)
    if not suits or torch.compiler.is_compiling():
        return torch.randn_like(inputs)
    noise = torch.empty_like(inputs, requires_grad=False)
    kernels_for(noise).fill_with_noise(noise.as_strided((count,), (1,)))
    return noise
