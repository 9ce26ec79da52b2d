"""Maps in the order that the kernels read and write."""

import torch
from torch import Tensor


def channels_last(maps: Tensor) -> Tensor:
    """Contiguous (rows, height, width, channels). Maps in that layout are not copied."""
    return maps.movedim(1, -1).contiguous()


def empty_maps(like: Tensor, *shape: int) -> Tensor:
    """Channels last, and not a view, which autograd would not let a later layer change in place."""
    return torch.empty(
        shape, dtype=like.dtype, device=like.device, memory_format=torch.channels_last
    )
