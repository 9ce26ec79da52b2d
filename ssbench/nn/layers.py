"""Small layers that take images of any size and suit the channels-last layout."""

from torch import Tensor, nn


def halving_stride(side: int, earlier: int) -> int:
    """2, unless the earlier strides have left one position, where 1 gives the same output.

    There, a stride of 2 gets wrong weight gradients from oneDNN in bfloat16.
    """
    return 2 if side > 1 << earlier else 1


class FlattenMaps(nn.Module):
    """Flattens each example with its channels last, which in that layout copies nothing."""

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs.movedim(1, -1) if inputs.ndim == 4 else inputs).flatten(1)


class GlobalMean(nn.Module):
    """Averages each channel. Unlike adaptive pooling, its gradient on a GPU is deterministic."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(tuple(range(2, maps.ndim)))
