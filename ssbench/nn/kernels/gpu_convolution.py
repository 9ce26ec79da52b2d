"""Convolution with stride 1 in Triton, as a product of matrices with the patches never stored.

Maps are (rows, height, width, depth), filters are (channels, down, across, depth), and both are
contiguous. Tiles are fixed and nothing is summed atomically, so every run gives the same bits.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

_PIXELS_IN_A_TILE = 128
_PIXELS_AT_ONCE, _PIXELS_IN_A_SHARE = 64, 1024


def convolve(
    maps: Tensor, filters: Tensor, bias: Tensor | None, result: Tensor, pad_y: int, pad_x: int
) -> None:
    (_, height, width, depth), (channels, down, across, _) = maps.shape, filters.shape
    count, bias = result.numel() // channels, None if bias is None else bias.contiguous()
    tile = _PIXELS_IN_A_TILE, *_filter_tile(channels, down * across * depth)
    geometry = height, width, depth, channels, down, across, pad_y, pad_x
    grid = triton.cdiv(count, tile[0]), triton.cdiv(channels, tile[1])
    _convolve[grid](maps, filters, bias, result, count, *geometry, *tile)


def filter_gradient(
    maps: Tensor, gradient: Tensor, down: int, across: int, pad_y: int, pad_x: int
) -> Tensor:
    """In float32. Each share of the pixels has a sum of its own, and these are then added."""
    (_, height, width, depth), channels = maps.shape, gradient.shape[3]
    count, length = gradient.numel() // channels, down * across * depth
    shares = triton.cdiv(count, _PIXELS_IN_A_SHARE)
    sums = maps.new_empty(shares, channels, down, across, depth, dtype=torch.float32)
    tile = _PIXELS_AT_ONCE, *_filter_tile(channels, length)
    geometry = height, width, depth, channels, down, across, pad_y, pad_x
    grid = shares, triton.cdiv(channels, tile[1]), triton.cdiv(length, tile[2])
    _filter_gradient[grid](maps, gradient, sums, count, *geometry, *tile, _PIXELS_IN_A_SHARE)
    return sums.sum(0)


def _filter_tile(channels: int, length: int) -> tuple[int, int]:
    """Powers of 2, and no less than the 16 that `tl.dot` needs."""
    rows, columns = (max(16, 1 << (side - 1).bit_length()) for side in (channels, length))
    return min(rows, 128), min(columns, 64)


@triton.jit
def _patches(
    maps: tl.tensor,
    pixels: tl.tensor,
    entries: tl.tensor,
    count: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
    down: tl.constexpr,
    across: tl.constexpr,
    pad_y: tl.constexpr,
    pad_x: tl.constexpr,
) -> tl.tensor:
    """For these pixels of the result, the inputs that meet these entries of a filter."""
    lines: tl.constexpr = height + 2 * pad_y - down + 1
    columns: tl.constexpr = width + 2 * pad_x - across + 1
    pixel, entry = pixels[:, None], entries[None, :]
    y = pixel // columns % lines - pad_y + entry // (across * depth)
    x = pixel % columns - pad_x + entry // depth % across
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    inside &= (pixel < count) & (entry < down * across * depth)
    place = ((pixel // (lines * columns) * height + y) * width + x) * depth + entry % depth
    return tl.load(maps + place, inside, 0)


@triton.jit
def _places(
    matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, height: tl.tensor, width: tl.constexpr
) -> tl.tuple:
    """Pointers to a tile of a matrix, and which of them lie inside it."""
    row, column = rows[:, None], columns[None, :]
    return matrix + row * width + column, (row < height) & (column < width)


@triton.jit(do_not_specialize=["count"])
def _convolve(
    maps: tl.tensor,
    filters: tl.tensor,
    bias: tl.tensor,
    result: tl.tensor,
    count: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
    channels: tl.constexpr,
    down: tl.constexpr,
    across: tl.constexpr,
    pad_y: tl.constexpr,
    pad_x: tl.constexpr,
    pixel_tile: tl.constexpr,
    channel_tile: tl.constexpr,
    entry_tile: tl.constexpr,
) -> None:
    pixels = tl.program_id(0) * pixel_tile + tl.arange(0, pixel_tile)
    outputs = tl.program_id(1) * channel_tile + tl.arange(0, channel_tile)
    total = tl.zeros((pixel_tile, channel_tile), tl.float32)
    for start in range(0, down * across * depth, entry_tile):
        entries = start + tl.arange(0, entry_tile)
        patches = _patches(
            maps, pixels, entries, count, height, width, depth, down, across, pad_y, pad_x
        )
        weights, present = _places(filters, outputs, entries, channels, down * across * depth)
        total = tl.dot(patches, tl.load(weights, present, 0).T, total)
    if bias is not None:
        total += tl.load(bias + outputs, outputs < channels)[None, :]
    targets, wanted = _places(result, pixels, outputs, count, channels)
    tl.store(targets, total, wanted)


@triton.jit(do_not_specialize=["count"])
def _filter_gradient(
    maps: tl.tensor,
    gradient: tl.tensor,
    sums: tl.tensor,
    count: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
    channels: tl.constexpr,
    down: tl.constexpr,
    across: tl.constexpr,
    pad_y: tl.constexpr,
    pad_x: tl.constexpr,
    pixel_tile: tl.constexpr,
    channel_tile: tl.constexpr,
    entry_tile: tl.constexpr,
    share: tl.constexpr,
) -> None:
    outputs = tl.program_id(1) * channel_tile + tl.arange(0, channel_tile)
    entries = tl.program_id(2) * entry_tile + tl.arange(0, entry_tile)
    total = tl.zeros((channel_tile, entry_tile), tl.float32)
    for start in range(0, share, pixel_tile):
        pixels = tl.program_id(0) * share + start + tl.arange(0, pixel_tile)
        patches = _patches(
            maps, pixels, entries, count, height, width, depth, down, across, pad_y, pad_x
        )
        slopes, present = _places(gradient, pixels, outputs, count, channels)
        total = tl.dot(tl.load(slopes, present, 0).T, patches, total)
    length: tl.constexpr = down * across * depth
    own = sums + tl.program_id(0) * (channels * length)
    targets, wanted = _places(own, outputs, entries, channels, length)
    tl.store(targets, total, wanted)
