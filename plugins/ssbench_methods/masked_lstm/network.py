from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

from ssbench import Batch, Curve, Losses, Network, Task
from ssbench_methods.masked_lstm.schedules import Redrawn, Staged

_INITIAL_BOUND = 0.08


class MaskedLstmNetwork(Network):
    """Only loss terms are masked: the LSTM reads, and passes gradient through, every step."""

    def __init__(
        self,
        lstm: nn.LSTM,
        head: nn.Module,
        schedule: Staged | Redrawn,
        normalise: bool,
        learn_weights: Callable[[Task], Tensor] | None,
    ) -> None:
        super().__init__()
        self.lstm, self.head, self.schedule = lstm, head, schedule
        self.normalise, self.learn_weights = normalise, learn_weights
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -_INITIAL_BOUND, _INITIAL_BOUND)

    def prepare(self, task: Task) -> None:
        if self.learn_weights:
            weights = self.learn_weights(task)
            self.schedule = Staged(weights[None])
            times = range(1, len(weights) + 1)
            task.monitor.curves.append(Curve("weight of each time step", times, weights.tolist()))

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self._states(inputs)[-1])
        return logits

    def loss(self, batch: Batch) -> Losses:
        times, weights = self.schedule(batch.progress)
        if self.normalise:
            weights = weights / weights.sum()
        logits = self.head(self._states(batch.labelled).index_select(0, times))
        labels = batch.labels.repeat(len(times))
        nll = F.cross_entropy(logits.flatten(0, 1), labels, reduction="none")
        return {"labelled": weights @ nll.view(len(times), -1).mean(dim=1)}

    def _states(self, inputs: Tensor) -> Tensor:
        """The top layer's outputs, as (time, batch, units)."""
        states: Tensor = self.lstm(inputs.transpose(0, 1))[0]
        return states
