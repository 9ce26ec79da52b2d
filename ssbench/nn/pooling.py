"""2×2 max-pooling, by the fastest route that each device has."""

from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MOST_KERNEL_VALUES = 1 << 30


def halve(maps: Tensor) -> Tensor:
    """2×2 max-pooling that leaves a side of one pixel as it is."""
    height, width = maps.shape[2:]
    if min(height, width) > 1 and not torch.compiler.is_compiling():
        if maps.is_cpu and not maps.requires_grad:
            # Several times faster than max_pool2d, which also records where each maximum was.
            rows = maps[:, :, :-1:2].maximum(maps[:, :, 1::2])
            return rows[..., :-1:2].maximum(rows[..., 1::2])
        if maps.is_cuda and 0 < maps.numel() < _MOST_KERNEL_VALUES and (pool := gpu_kernel()):
            return pool(maps.contiguous(memory_format=torch.channels_last))
    return F.max_pool2d(maps, (min(2, height), min(2, width)))


def halved(side: int, times: int = 1) -> int:
    """What `halve` makes of a side."""
    return max(1, side >> times)


class Halve(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return halve(maps)


@cache
def gpu_kernel() -> Callable[[Tensor], Tensor] | None:
    """None where Triton is missing or cannot build. Results are the same without it."""
    try:
        from ssbench.nn.pooling_kernel import MaxPool

        pool: Callable[[Tensor], Tensor] = MaxPool.apply
        pool(torch.zeros(1, 1, 2, 2, device="cuda"))
    except Exception:
        return None
    return pool
