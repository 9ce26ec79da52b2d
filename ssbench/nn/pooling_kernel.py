"""2×2 max-pooling as a Triton kernel, with the same values and gradients as torch's.

torch's channels-last pooling fills the whole GPU for several times longer than its memory traffic
needs, which makes it the largest cost when many small networks share the device.
"""

from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 1024


@triton.jit  # type: ignore[untyped-decorator]
def _pool(
    maps: tl.tensor,
    pooled: tl.tensor,
    gradient: tl.tensor,
    count: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    channels: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Write `pooled` or, if there is a `gradient` to write, read it as the gradient from above."""
    # Windows that hang over an odd edge pool nothing, but their gradient must still be zeroed.
    rows, columns = (height + 1) // 2, (width + 1) // 2
    index = tl.program_id(0) * block + tl.arange(0, block)
    channel, window = index % channels, index // channels
    column, row, image = window % columns, window // columns % rows, window // (columns * rows)
    corner = ((image * height + 2 * row) * width + 2 * column) * channels + channel
    output = ((image * (height // 2) + row) * (width // 2) + column) * channels + channel
    whole = (index < count) & (row < height // 2) & (column < width // 2)

    best = tl.load(maps + corner, whole)
    winner = tl.zeros_like(index)
    for place in tl.static_range(1, 4):
        value = tl.load(maps + corner + (place // 2 * width + place % 2) * channels, whole)
        wins = (value > best) | (value != value)
        best, winner = tl.where(wins, value, best), tl.where(wins, place, winner)

    if gradient is None:
        tl.store(pooled + output, best, whole)
    else:
        above = tl.load(pooled + output, whole, other=0)
        for place in tl.static_range(4):
            inside = (2 * row + place // 2 < height) & (2 * column + place % 2 < width)
            target = gradient + corner + (place // 2 * width + place % 2) * channels
            tl.store(target, tl.where(winner == place, above, 0), (index < count) & inside)


def _launch(maps: Tensor, pooled: Tensor, gradient: Tensor | None) -> None:
    images, channels, height, width = maps.shape
    count = images * triton.cdiv(height, 2) * triton.cdiv(width, 2) * channels
    grid = (triton.cdiv(count, _BLOCK),)
    _pool[grid](maps, pooled, gradient, count, height, width, channels, _BLOCK)


class MaxPool(torch.autograd.Function):
    """For channels-last maps of fewer than 2³¹ values."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        context.save_for_backward(maps)
        pooled = torch.empty_like(maps[:, :, 1::2, 1::2], memory_format=torch.channels_last)
        _launch(maps, pooled, None)
        return pooled

    @staticmethod
    def backward(context: Any, above: Tensor) -> Tensor:
        maps: Tensor = context.saved_tensors[0]
        if torch.is_grad_enabled():  # The gradient is itself to be differentiated.
            return torch.autograd.grad(F.max_pool2d(maps, 2), maps, above, create_graph=True)[0]
        gradient = torch.empty_like(maps)
        _launch(maps, above.contiguous(memory_format=torch.channels_last), gradient)
        return gradient
