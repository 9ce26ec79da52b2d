"""Small layers that take images of any size and suit the channels-last layout."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEWEST_FOR_THE_KERNEL = 1 << 17


def halve(maps: Tensor) -> Tensor:
    """2×2 max-pooling that leaves a side of one pixel as it is."""
    height, width = maps.shape[2:]
    if maps.is_cpu and min(height, width) > 1:
        if not maps.requires_grad:
            # Several times faster than max_pool2d, which also records where each maximum was.
            rows = maps[:, :, :-1:2].maximum(maps[:, :, 1::2])
            return rows[..., :-1:2].maximum(rows[..., 1::2])
        if _suits_the_kernel(maps):
            from ssbench.nn.cpu_kernels import max_pool

            return max_pool(maps)
    return F.max_pool2d(maps, (min(2, height), min(2, width)))


def _suits_the_kernel(maps: Tensor) -> bool:
    return (
        maps.numel() >= _FEWEST_FOR_THE_KERNEL
        and maps.is_contiguous(memory_format=torch.channels_last)
        and torch.func.debug_unwrap(maps) is maps  # Inside torch.func a tensor has no memory.
    )


def halved(side: int, times: int = 1) -> int:
    """What `halve` makes of a side."""
    return max(1, side >> times)


def halving_stride(side: int, earlier: int) -> int:
    """2, unless the earlier strides have left one position, where 1 gives the same output.

    There, a stride of 2 gets wrong weight gradients from oneDNN in bfloat16.
    """
    return 2 if side > 1 << earlier else 1


class FlattenMaps(nn.Module):
    """Flattens each example with its channels last, which in that layout copies nothing."""

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs.movedim(1, -1) if inputs.ndim == 4 else inputs).flatten(1)


class Halve(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return halve(maps)


class GlobalMean(nn.Module):
    """Averages each channel. Unlike adaptive pooling, its gradient on a GPU is deterministic."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(tuple(range(2, maps.ndim)))
