"""How tensors are laid out and rounded for speed."""

from typing import TypeVar

import torch
from torch import nn

from ssbench.contracts.task import Compute

M = TypeVar("M", bound=nn.Module)


def autocast(compute: Compute) -> torch.autocast:
    # A weight first cast under no_grad would be cached without its gradient.
    enabled = compute.precision == "bfloat16"
    return torch.autocast(compute.device, torch.bfloat16, enabled, cache_enabled=False)


def placed(module: M, compute: Compute) -> M:
    """The module on the device, with its convolutions channels-last."""
    module.to(compute.device)
    if compute.device == "mps":  # Its batch norm has wrong gradients in that layout.
        return module
    for parameter in module.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return module
