"""The stack of autoencoders, its head, and the loss of each phase."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssbench import Batch, Losses, Network, Problem, Task
from ssbench_methods.sdae.corruption import Noise, corrupt


class Decoder(nn.Module):
    """W′y + b′, where W′ is the encoder's Wᵀ if the weights are tied."""

    low: Tensor
    high: Tensor

    def __init__(self, width: int, code_width: int, tied: bool) -> None:
        super().__init__()
        self.weight = None if tied else _sigmoid_layer(code_width, width).weight
        self.bias = nn.Parameter(torch.zeros(width))
        # The range of what it reconstructs, which only pre-training needs.
        self.bounded = True
        self.register_buffer("low", torch.zeros(width), persistent=False)
        self.register_buffer("high", torch.ones(width), persistent=False)

    def forward(self, code: Tensor, encoder_weight: Tensor) -> Tensor:
        return F.linear(code, encoder_weight.T if self.weight is None else self.weight, self.bias)


class StackedAutoencoder(Network):
    def __init__(
        self, problem: Problem, widths: Sequence[int], head_width: int, tied: bool
    ) -> None:
        super().__init__()
        sizes = list(pairwise([problem.n_features, *widths]))
        self.encoders = [_sigmoid_layer(*size) for size in sizes]
        self.head = nn.Sequential(
            _sigmoid_layer(widths[-1], head_width),
            nn.Sigmoid(),
            nn.Linear(head_width, problem.n_classes),
        )
        self.decoders = [Decoder(*size, tied) for size in sizes]
        self.stack = nn.ModuleDict(
            {"encoders": nn.ModuleList(self.encoders), "decoders": nn.ModuleList(self.decoders)}
        )

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self._code(inputs))
        return logits

    def prepare(self, task: Task) -> None:
        """Inputs that leave [0, 1] get a linear decoder, and their own extremes as noise."""
        if not len(task.unlabelled):
            return
        extremes = [
            torch.stack(torch.from_numpy(chunk).flatten(1).aminmax(dim=0))
            for chunk in task.unlabelled.chunks()
        ]
        low, high = torch.cat(extremes).aminmax(dim=0)
        if low.min() < 0 or high.max() > 1:
            bottom = self.decoders[0]
            bottom.bounded = False
            bottom.low.copy_(low)
            bottom.high.copy_(high)

    def reconstruction_loss(
        self, batch: Batch, depth: int, noise: Noise, level: float, squared_error: bool
    ) -> Losses:
        """Of the autoencoder above `depth` frozen ones: a sum over components, a mean over rows."""
        encoder, decoder = self.encoders[depth], self.decoders[depth]
        with torch.no_grad():
            x = self._code(batch.unlabelled, depth).float()
        code = encoder(corrupt(x, noise, level, decoder.low, decoder.high)).sigmoid()
        output = decoder(code, encoder.weight).float()
        if decoder.bounded and not squared_error:
            total = F.binary_cross_entropy_with_logits(output, x, reduction="sum")
        else:
            total = F.mse_loss(output.sigmoid() if decoder.bounded else output, x, reduction="sum")
        return {"reconstruction": total / len(x)}

    def head_loss(self, batch: Batch) -> Losses:
        with torch.no_grad():
            code = self._code(batch.labelled)
        return {"labelled": F.cross_entropy(self.head(code), batch.labels)}

    def _code(self, inputs: Tensor, depth: int | None = None) -> Tensor:
        code = inputs.flatten(1)
        for encoder in self.encoders[:depth]:
            code = encoder(code).sigmoid()
        return code


def _sigmoid_layer(fan_in: int, units: int) -> nn.Linear:
    """Glorot's rule for a logistic, so that a stack learns well without pre-training too."""
    layer = nn.Linear(fan_in, units)
    nn.init.xavier_uniform_(layer.weight, gain=4)
    nn.init.zeros_(layer.bias)
    return layer
