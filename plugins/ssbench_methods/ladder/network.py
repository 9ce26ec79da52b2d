"""The ladder's encoder, its denoising function and its loss."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssbench import Batch, Losses, Network, Problem, Task
from ssbench.nn import FlattenMaps, add_noise, halve, halved

EPSILON = 1e-10


def normalise(a: Tensor) -> Tensor:
    """Batch norm with this batch's statistics, and no learned scale or shift."""
    return F.batch_norm(a, None, None, training=True, eps=EPSILON)


class Layer(nn.Module):
    """z = BN(W h) + noise. The shift β, and the activation after it, are applied apart."""

    mean: Tensor
    variance: Tensor

    def __init__(self, linear: nn.Module, units: int) -> None:
        super().__init__()
        self.linear = linear
        self.beta = nn.Parameter(torch.zeros(units))
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("variance", torch.ones(units))

    def forward(self, h: Tensor, weight_in_average: float | None = None) -> Tensor:
        a = self.linear(h)
        if weight_in_average is not None:
            return F.batch_norm(
                a, self.mean, self.variance, None, None, True, weight_in_average, EPSILON
            )
        if self.training:
            return normalise(a)
        return F.batch_norm(a, self.mean, self.variance, eps=EPSILON)

    def activate(self, z: Tensor) -> Tensor:
        if z.ndim == 2:
            return (z + self.beta.to(z.dtype)).relu_()
        # Pooling commutes with the shift and ReLU, and going first leaves them a quarter to do.
        return (halve(z) + self.beta.to(z.dtype)[:, None, None]).relu_()


class Denoiser(nn.Module):
    """ẑ = (z̃ − M(u)) · v(u) + M(u), with ten parameters for each unit."""

    def __init__(self, units: int) -> None:
        super().__init__()
        a = torch.zeros(5, 2, 1, units)  # a1..a5 for M beside a6..a10 for v
        a[1] = 1
        self.a = nn.Parameter(a)

    def forward(self, noisy: Tensor, u: Tensor) -> Tensor:
        a1, a2, a3, a4, a5 = self.a
        m, v = torch.addcmul(torch.addcmul(a5, a4, u), a1, torch.addcmul(a3, a2, u).sigmoid())
        return torch.addcmul(m, noisy - m, v)


class LadderNetwork(Network):
    def __init__(
        self,
        problem: Problem,
        channels: Sequence[int],
        hidden: int,
        noise_std: float,
        denoising_cost: float,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.noise_std, self.denoising_cost, self.batch_size = noise_std, denoising_cost, batch_size
        depth, height, width = problem.shape
        layers = []
        for units in channels:
            convolution = nn.Conv2d(depth, units, 3, padding=1, bias=False)
            bound = sqrt(3 / (9 * depth))
            nn.init.uniform_(convolution.weight, -bound, bound)
            layers.append(Layer(convolution, units))
            depth, height, width = units, halved(height), halved(width)
        layers.append(_dense(depth * height * width, hidden))
        self.hidden = nn.ModuleList(layers)
        self.top = _dense(hidden, problem.n_classes)
        self.gamma = nn.Parameter(torch.ones(problem.n_classes))
        self.denoiser = Denoiser(problem.n_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self._logits(self._encode(inputs))

    def loss(self, batch: Batch) -> Losses:
        logits = self._logits(self._encode(batch.labelled, self.noise_std))
        losses = {"labelled": F.cross_entropy(logits, batch.labels)}
        if self.denoising_cost:
            noisy = self._encode(batch.unlabelled, self.noise_std)
            a = self.top.linear(self._below_top(batch.unlabelled)).float()
            variance = a.var(dim=0, correction=0)
            estimate = self.denoiser(noisy, normalise(self._logits(noisy).softmax(1)))
            # (ẑ − μ)/s − z, where z = (a − μ)/s.
            error = (estimate - a).square() / (variance + EPSILON)
            losses["denoising"] = self.denoising_cost * error.mean()
        return losses

    def finish(self, task: Task) -> None:
        """Predict with the clean pass's statistics, averaged over an epoch of labelled batches."""
        rows = np.arange(len(task.labelled))
        for count, batch in enumerate(np.array_split(rows, max(1, len(rows) // self.batch_size))):
            inputs = torch.from_numpy(task.labelled[batch]).to(self.gamma.device)
            self._encode(inputs, weight_in_average=1 / (count + 1))

    def _below_top(
        self, inputs: Tensor, noise_std: float = 0.0, weight_in_average: float | None = None
    ) -> Tensor:
        h = add_noise(inputs, noise_std)
        for layer in self.hidden:
            h = layer.activate(add_noise(layer(h, weight_in_average), noise_std))
        return h

    def _encode(
        self, inputs: Tensor, noise_std: float = 0.0, weight_in_average: float | None = None
    ) -> Tensor:
        h = self._below_top(inputs, noise_std, weight_in_average)
        return add_noise(self.top(h, weight_in_average).float(), noise_std)

    def _logits(self, z: Tensor) -> Tensor:
        return self.gamma * (z + self.top.beta)


def _dense(fan_in: int, units: int) -> Layer:
    linear = nn.Linear(fan_in, units, bias=False)
    nn.init.normal_(linear.weight, std=1 / sqrt(fan_in))
    return Layer(nn.Sequential(FlattenMaps(), linear), units)
