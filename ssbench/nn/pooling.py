"""2×2 max-pooling, by the fastest route that each device has."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssbench.nn.kernels import kernels_for, suits_a_kernel
from ssbench.nn.kernels.layout import channels_last, empty_maps


def halve(maps: Tensor) -> Tensor:
    """2×2 max-pooling that leaves a side of one pixel as it is."""
    height, width = maps.shape[2:]
    if min(height, width) > 1 and not torch.compiler.is_compiling():
        if maps.is_cpu and not maps.requires_grad:
            # Several times faster than max_pool2d, which also records where each maximum was.
            rows = maps[:, :, :-1:2].maximum(maps[:, :, 1::2])
            return rows[..., :-1:2].maximum(rows[..., 1::2])
        in_order = maps.is_contiguous(memory_format=torch.channels_last)
        if in_order and suits_a_kernel(maps, maps.numel()):
            pooled: Tensor = _MaxPool.apply(maps)
            return pooled
    return F.max_pool2d(maps, (min(2, height), min(2, width)))


def halved(side: int, times: int = 1) -> int:
    """What `halve` makes of a side."""
    return max(1, side >> times)


class Halve(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return halve(maps)


class _MaxPool(torch.autograd.Function):
    """`max_pool2d(maps, 2)` to the last bit, with the same winner of every tie."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        rows, channels, height, width = maps.shape
        pooled = empty_maps(maps, rows, channels, height // 2, width // 2)
        winners = torch.empty_like(channels_last(pooled), dtype=torch.uint8)
        kernels_for(maps).pool(channels_last(maps), channels_last(pooled), winners)
        context.save_for_backward(maps, winners)
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        maps, winners = context.saved_tensors
        if torch.is_grad_enabled():  # The gradient is to be differentiated in its turn.
            return torch.autograd.grad(F.max_pool2d(maps, 2), maps, gradient, create_graph=True)[0]
        spread = torch.empty_like(maps)
        kernels_for(maps).spread(channels_last(gradient), winners, channels_last(spread))
        return spread
