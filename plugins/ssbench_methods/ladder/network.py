"""The ladder's three passes and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssbench import Batch, Losses, Network, Task
from ssbench.nn import add_noise
from ssbench_methods.ladder.decoder import Decoder, normalised_error
from ssbench_methods.ladder.encoder import Layer, normalise
from ssbench_methods.ladder.whitening import Whitening


class LadderNetwork(Network):
    """`noise_stds` and `costs` have an entry for the input and one for each layer."""

    def __init__(
        self,
        layers: Sequence[Layer],
        noise_stds: Sequence[float],
        costs: Sequence[float],
        scale_logits: bool,
        whitening: Whitening | None,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.layers, self.encoder = layers, nn.ModuleList(layers)
        self.noise_stds, self.whitening, self.batch_size = noise_stds, whitening, batch_size
        self.costs = {level: cost for level, cost in enumerate(costs) if cost}
        self.beta = nn.Parameter(torch.zeros(layers[-1].shape))
        self.gamma = nn.Parameter(torch.ones(layers[-1].shape)) if scale_logits else None
        self.decoder = Decoder(layers, lowest=min(self.costs)) if self.costs else None

    def forward(self, inputs: Tensor, weight_in_average: float = 0.0) -> Tensor:
        z = self._input_layer(inputs)
        for layer in self.layers:
            z = layer.normalised_for_prediction(layer(z), weight_in_average)
        return self._logits(z)

    def loss(self, batch: Batch) -> Losses:
        labelled = self._input_layer(batch.labelled)
        if self.decoder is None:
            top, _, _ = self._encode(labelled)
            return {"labelled": F.cross_entropy(self._logits(top), batch.labels)}
        top, noisy, clean = self._encode(labelled, self._input_layer(batch.unlabelled))
        estimates = self.decoder(noisy, self._logits(noisy[-1]).softmax(1))
        first, *others = (
            cost * (normalised_error if level else F.mse_loss)(estimates[level], clean[level])
            for level, cost in self.costs.items()
        )
        return {
            "labelled": F.cross_entropy(self._logits(top), batch.labels),
            "denoising": sum(others, first),
        }

    def prepare(self, task: Task) -> None:
        if self.whitening is not None:
            self.whitening.fit(task)

    def finish(self, task: Task) -> None:
        """Predict with the clean pass's statistics, averaged over an epoch of labelled batches."""
        rows = np.arange(len(task.labelled))
        for count, batch in enumerate(np.array_split(rows, max(1, len(rows) // self.batch_size))):
            inputs = torch.from_numpy(task.labelled[batch]).to(self.beta.device)
            self(inputs, weight_in_average=1 / (count + 1))

    def _encode(
        self, labelled: Tensor, unlabelled: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """The labelled rows' top z̃, and by layer the unlabelled rows' z̃ and clean a.

        Each pass has its own batch statistics. The clean one stops at the highest cost.
        """
        batches = [labelled] if unlabelled is None else [labelled, unlabelled]
        z_noisy = [add_noise(x, self.noise_stds[0]) for x in batches]
        noisy, clean = z_noisy[1:], batches[1:]
        highest = max(self.costs, default=0)
        for below, layer in enumerate(self.layers):
            z_clean = [normalise(clean[-1]) if below else clean[0]] if below < highest else []
            a = layer.side_by_side(z_noisy + z_clean)
            std = self.noise_stds[below + 1]
            z_noisy = [add_noise(normalise(one), std) for one in a[: len(batches)]]
            noisy += z_noisy[1:]
            clean += a[len(batches) :]
        return z_noisy[0], noisy, clean

    def _input_layer(self, inputs: Tensor) -> Tensor:
        x = inputs if self.whitening is None else self.whitening(inputs)
        return x.reshape(-1, *self.layers[0].below)

    def _logits(self, z: Tensor) -> Tensor:
        return z + self.beta if self.gamma is None else self.gamma * (z + self.beta)
