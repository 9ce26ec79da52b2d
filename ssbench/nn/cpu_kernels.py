"""Loops that torch runs several times slower on a CPU. Importing this imports numba.

They see floats as integers with the same bits, because NumPy has no bfloat16.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit
from torch import Tensor

from ssbench.contracts.problem import Array

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def look_up(table: Tensor, positions: Array, out: Tensor) -> None:
    """Fill a flat tensor with the table's values at these positions."""
    _look_up(_bits(table), positions, _bits(out))


def max_pool(maps: Tensor) -> Tensor:
    """`max_pool2d(maps, 2)` to the last bit, with the same winner of every tie."""
    pooled: Tensor = _MaxPool.apply(maps)  # type: ignore[no-untyped-call]
    return pooled


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        rows, channels, height, width = maps.shape
        pooled = _channels_last(maps.dtype, rows, channels, height // 2, width // 2)
        winners = torch.empty_like(pooled, dtype=torch.uint8)
        [infinity] = _bits(maps.new_full((1,), torch.inf))
        _pool(_pixels(maps), _pixels(pooled), winners.movedim(1, -1).numpy(), infinity)
        context.save_for_backward(maps, winners)
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        maps, winners = context.saved_tensors
        if torch.is_grad_enabled():  # The gradient is to be differentiated in its turn.
            return torch.autograd.grad(F.max_pool2d(maps, 2), maps, gradient, create_graph=True)[0]
        spread = _channels_last(maps.dtype, *maps.shape)
        spread[:, :, 2 * gradient.shape[2] :] = spread[..., 2 * gradient.shape[3] :] = 0
        _spread(_pixels(gradient), winners.movedim(1, -1).numpy(), _pixels(spread))
        return spread


def _channels_last(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=dtype, memory_format=torch.channels_last)


def _pixels(maps: Tensor) -> Array:
    return _bits(maps.movedim(1, -1).contiguous())


def _bits(floats: Tensor) -> Array:
    return floats.detach().view(_INTEGERS[floats.element_size()]).numpy()


@njit(cache=True)
def _look_up(table: Array, positions: Array, out: Array) -> None:
    for place in range(len(out)):
        out[place] = table[positions[place]]


# Plain nested ranges, with the channels innermost, are what numba turns into vector code.
@njit(cache=True)
def _pool(maps: Array, pooled: Array, winners: Array, infinity: int) -> None:
    rows, height, width, channels = pooled.shape
    integer, all_but_sign = maps.dtype.type, np.iinfo(maps.dtype).max
    for n in range(rows):
        for y in range(height):
            for x in range(width):
                for c in range(channels):
                    best, best_rank, winner = integer(0), integer(-all_but_sign), 0
                    for corner in range(4):
                        bits = maps[n, 2 * y + corner // 2, 2 * x + corner % 2, c]
                        size = bits & all_but_sign
                        # Ranks are in the order of the floats, with any NaN above them all.
                        rank = integer(-size if bits < 0 and size <= infinity else size)
                        if rank > best_rank:
                            best, best_rank, winner = bits, rank, corner
                    pooled[n, y, x, c], winners[n, y, x, c] = best, winner


@njit(cache=True)
def _spread(gradient: Array, winners: Array, maps: Array) -> None:
    rows, height, width, channels = gradient.shape
    for n in range(rows):
        for y in range(height):
            for x in range(width):
                for corner in range(4):
                    down, across = 2 * y + corner // 2, 2 * x + corner % 2
                    for c in range(channels):
                        won = winners[n, y, x, c] == corner
                        maps[n, down, across, c] = won * gradient[n, y, x, c]
