"""Pooling and noise in Triton. Maps are (rows, height, width, channels), and contiguous."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK, _NOISE_BLOCK = 1024, 256


def pool(maps: Tensor, pooled: Tensor, winners: Tensor) -> None:
    """Write the largest value of each 2×2 window, and which corner holds it."""
    count = pooled.numel()
    _pool[(triton.cdiv(count, _BLOCK),)](maps, pooled, winners, count, *maps.shape[1:], _BLOCK)


def spread(gradient: Tensor, winners: Tensor, maps: Tensor) -> None:
    """Write each window's gradient to its winner, and zero to everything else."""
    count = maps.numel()
    _spread[(triton.cdiv(count, _BLOCK),)](gradient, winners, maps, count, *maps.shape[1:], _BLOCK)


def fill_with_noise(values: Tensor) -> None:
    seed, count = torch.randint(1 << 62, (1,), device=values.device), len(values)
    _noise[(triton.cdiv(count, 4 * _NOISE_BLOCK),)](seed, values, count, _NOISE_BLOCK)


@triton.jit
def _block(size: tl.constexpr) -> tl.tensor:
    return tl.program_id(0) * size + tl.arange(0, size)


@triton.jit
def _pool(
    maps: tl.tensor,
    pooled: tl.tensor,
    winners: tl.tensor,
    count: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    channels: tl.constexpr,
    block: tl.constexpr,
) -> None:
    place = _block(block)
    window, inside = place // channels, place < count
    line, x = window // (width // 2), window % (width // 2)
    row, y = line // (height // 2), line % (height // 2)
    first = maps + ((row * height + 2 * y) * width + 2 * x) * channels + place % channels
    best, winner = tl.load(first, inside), tl.zeros_like(place)
    for corner in tl.static_range(1, 4):
        value = tl.load(first + (corner // 2 * width + corner % 2) * channels, inside)
        wins = (value > best) | (value != value)
        best, winner = tl.where(wins, value, best), tl.where(wins, corner, winner)
    tl.store(pooled + place, best, inside)
    tl.store(winners + place, winner, inside)


@triton.jit
def _spread(
    gradient: tl.tensor,
    winners: tl.tensor,
    maps: tl.tensor,
    count: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    channels: tl.constexpr,
    block: tl.constexpr,
) -> None:
    place = _block(block)
    pixel, inside = place // channels, place < count
    row, y, x = pixel // (height * width), pixel // width % height, pixel % width
    window = ((row * (height // 2) + y // 2) * (width // 2) + x // 2) * channels + place % channels
    in_a_window = inside & (y // 2 < height // 2) & (x // 2 < width // 2)
    won = tl.load(winners + window, in_a_window) == y % 2 * 2 + x % 2
    tl.store(maps + place, tl.where(won, tl.load(gradient + window, in_a_window, 0), 0), inside)


@triton.jit
def _noise(seed: tl.tensor, values: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    draws = tl.randn4x(tl.load(seed), _block(block))
    for number in tl.static_range(4):
        place = (4 * tl.program_id(0) + number) * block + tl.arange(0, block)
        tl.store(values + place, draws[number], place < count)
