"""The ladder's decoder, which recovers each clean layer from its noisy twin and the layer above."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ssbench_methods.ladder.encoder import EPSILON, Layer, normalise, per_unit
from ssbench_methods.ladder.operations import Shape, Unpool


class Denoiser(nn.Module):
    """ẑ = (z̃ − M(u)) · v(u) + M(u), with ten parameters for each unit."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        a = torch.zeros(5, 2, 1, *per_unit(shape))  # a1..a5 for M beside a6..a10 for v
        a[1] = 1
        self.a = nn.Parameter(a)

    def forward(self, noisy: Tensor, u: Tensor) -> Tensor:
        a1, a2, a3, a4, a5 = self.a
        u = u.to(a1.dtype)
        m, v = torch.addcmul(torch.addcmul(a5, a4, u), a1, torch.addcmul(a3, a2, u).sigmoid_())
        return torch.addcmul(m, noisy - m, v)


class Decoder(nn.Module):
    """Reaches from the top layer down to `lowest`. Layer 0 is the input."""

    def __init__(self, layers: Sequence[Layer], lowest: int) -> None:
        super().__init__()
        self.top = len(layers)
        crossed = layers[lowest:][::-1]
        self.mirrors = nn.ModuleList([nn.Identity(), *map(_mirror, crossed)])
        shapes = [layers[-1].shape, *(layer.below for layer in crossed)]
        self.denoisers = nn.ModuleList(map(Denoiser, shapes))

    def forward(self, noisy: Sequence[Tensor], probabilities: Tensor) -> dict[int, Tensor]:
        """ẑ by layer, from z̃ of every layer and the noisy softmax output."""
        estimates, above = {}, probabilities
        for depth, (mirror, denoiser) in enumerate(zip(self.mirrors, self.denoisers, strict=True)):
            level = self.top - depth
            estimates[level] = above = denoiser(noisy[level], normalise(mirror(above)))
        return estimates


def normalised_error(estimate: Tensor, a: Tensor) -> Tensor:
    """The mean of ((ẑ − μ)/s − z)². As z = (a − μ)/s, that is (ẑ − a)²/s²."""
    a, axes = a.to(estimate.dtype), (0, *range(2, a.ndim))
    variance = (a - a.mean(axes, keepdim=True)).square().mean(axes)
    return ((estimate - a).square().mean(axes) / (variance + EPSILON)).mean()


def _mirror(layer: Layer) -> nn.Module:
    mirror = layer.operation.mirror()
    return nn.Sequential(mirror, Unpool(layer.below)) if layer.halves else mirror
