"""What a layer does before its batch norm, and the decoder's way back down through it."""

from math import prod, sqrt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssbench.nn import Conv2d, FlattenMaps

Shape = tuple[int, ...]
"""Of one example: (units,) or (channels, height, width)."""


class Operation(nn.Module):
    """Takes examples of the shape `below` to examples of `shape`."""

    def __init__(self, below: Shape, shape: Shape) -> None:
        super().__init__()
        self.below, self.shape = below, shape

    def mirror(self) -> nn.Module:
        """A new module, with weights of its own, from `shape` back to `below`."""
        raise NotImplementedError


class Dense(Operation):
    def __init__(self, below: Shape, shape: Shape) -> None:
        super().__init__(below, shape)
        self.flatten = FlattenMaps()
        self.weight = nn.Parameter(torch.randn(prod(shape), prod(below)) / sqrt(prod(below)))

    def forward(self, h: Tensor) -> Tensor:
        a = F.linear(self.flatten(h), self.weight)
        channels, *sides = self.shape
        return a.unflatten(1, (*sides, channels)).movedim(-1, 1) if sides else a

    def mirror(self) -> nn.Module:
        return Dense(self.shape, self.below)


class Convolution(Operation):
    def __init__(self, below: Shape, channels: int, size: int, padding: int) -> None:
        depth, height, width = below
        height, width = height + 2 * padding, width + 2 * padding
        self.kernel, self.padding = (min(size, height), min(size, width)), padding
        super().__init__(below, (channels, height - self.kernel[0] + 1, width - self.kernel[1] + 1))
        self.convolution = self._initialised(Conv2d, depth, channels)

    def forward(self, h: Tensor) -> Tensor:
        a: Tensor = self.convolution(h)
        return a

    def mirror(self) -> nn.Module:
        return self._initialised(nn.ConvTranspose2d, self.shape[0], self.below[0])

    def _initialised(
        self, kind: type[nn.Conv2d | nn.ConvTranspose2d], depth: int, channels: int
    ) -> nn.Module:
        module = kind(depth, channels, self.kernel, padding=self.padding, bias=False)
        bound = sqrt(3 / (depth * prod(self.kernel)))
        nn.init.uniform_(module.weight, -bound, bound)
        return module


class MaxPool(Operation):
    def __init__(self, below: Shape) -> None:
        channels, height, width = below
        super().__init__(below, (channels, (height + 1) // 2, (width + 1) // 2))

    def forward(self, h: Tensor) -> Tensor:
        return F.max_pool2d(h, 2, ceil_mode=True)

    def mirror(self) -> nn.Module:
        return Unpool(self.below)


class GlobalMean(Operation):
    def __init__(self, below: Shape) -> None:
        super().__init__(below, below[:1])

    def forward(self, h: Tensor) -> Tensor:
        return h.mean((2, 3))

    def mirror(self) -> nn.Module:
        # Broadcasting copies the value to every position, with the same batch statistics.
        return nn.Unflatten(1, (-1, 1, 1))


class Unpool(nn.Module):
    """Copies each value over its 2×2 block. A row or column that the pool left out gets zeros."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        _, self.height, self.width = shape

    def forward(self, maps: Tensor) -> Tensor:
        maps = F.interpolate(maps, scale_factor=2)
        return F.pad(maps, (0, self.width - maps.shape[3], 0, self.height - maps.shape[2]))
