from collections.abc import Sequence
from functools import partial
from typing import Literal, Self

import torch
from pydantic import Field
from torch import Tensor

from ssbench import Adam, Method, Network, NeuralMethod, Phase, Problem, Task, hookimpl
from ssbench_methods.masked_lstm.network import MaskedLstmNetwork
from ssbench_methods.masked_lstm.schedules import Redrawn, Staged, mask_weights, rising_weights
from ssbench_methods.masked_lstm.search import best_schedule


class MaskedLstm(NeuralMethod):
    """An LSTM that can predict at every time step, and is trained at a logarithmic few.

    From github.com/kondiz/ElntGen. The loss is Σ_t w_t · NLL_t, and the last step's output is the
    prediction. A step's lag is its distance from the last. The source proposes real weights,
    evolving positions and a learned schedule without giving their forms; these are our own.
    """

    name = "masked-lstm"
    inputs = ("sequence",)
    # In bfloat16 a CPU step is about a sixth faster, and validation accuracy is lower.
    needs_float32 = True

    steps: int = Field(default=3000, ge=1)
    """Optimiser steps."""
    batch_size: int = Field(default=20, ge=2)
    """Labelled examples in a step; all of them if there are fewer."""
    learning_rate: float = Field(default=0.005, gt=0)
    """Adam's highest learning rate."""
    clip_value: float = Field(default=5.0, gt=0)
    """A bound on each element of the gradient."""
    hidden: int = Field(default=50, ge=1)
    """Units in each LSTM layer."""
    layers: int = Field(default=2, ge=1)
    """Stacked LSTM layers."""
    head: int = Field(default=40, ge=1)
    """Width of the dense layer that all time steps share."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """Dropout in that dense layer."""

    mask: float = Field(default=2.0, gt=0)
    """Each lag with a loss is this many times smaller than the one before. 1 keeps every step,
    and a mask above the sequence's length keeps only the last."""
    power: float = Field(default=0.0, ge=0)
    """Weights are divided by (1 + lag) to this power."""
    decay: float = Field(default=1.0, gt=0, le=1)
    """Weights are multiplied by this to the power of the lag."""
    normalise: bool = False
    """Scale the weights to add up to 1, so that more steps do not mean a larger gradient."""
    schedule: Literal["fixed", "rising", "random", "learned"] = "fixed"
    """Where the losses lie. "fixed" follows `mask`. "rising" takes the mask from 1 to past the
    sequence's length during training. "random" draws as many lags as `mask` keeps, log-uniformly,
    for each batch. "learned" has a second model choose `mask` and `power` from short trials."""
    trials: int = Field(default=8, ge=3)
    """Short runs from which a schedule is learned."""
    trial_share: float = Field(default=0.1, gt=0, le=1)
    """The length of each, as a share of `steps`."""

    def control(self) -> None:
        return None

    def build(self, problem: Problem) -> Network:
        length, channels = problem.shape
        return MaskedLstmNetwork(
            torch.nn.LSTM(channels, self.hidden, self.layers),
            torch.nn.Sequential(
                torch.nn.Linear(self.hidden, self.head),
                torch.nn.Dropout(self.dropout),
                torch.nn.ReLU(),
                torch.nn.Linear(self.head, problem.n_classes),
            ),
            self._schedule(length),
            self.normalise,
            self._learned_weights if self.schedule == "learned" else None,
        )

    def phases(self, network: Network) -> Sequence[Phase]:
        optimiser = Adam(self.learning_rate)
        return [Phase(self.steps, self.batch_size, optimiser=optimiser, clip_value=self.clip_value)]

    def _schedule(self, length: int) -> Staged | Redrawn:
        if self.schedule == "rising":
            return Staged(rising_weights(length) * self._by_lag(length))
        if self.schedule == "random":
            return Redrawn(self._by_lag(length), count=int(mask_weights(length, self.mask).sum()))
        return Staged(self._fixed_weights(length)[None])

    def _by_lag(self, length: int) -> Tensor:
        lags = torch.arange(length - 1.0, -1, -1)
        weights: Tensor = self.decay**lags / (1 + lags) ** self.power
        return weights

    def _fixed_weights(self, length: int) -> Tensor:
        return mask_weights(length, self.mask) * self._by_lag(length)

    def _learned_weights(self, task: Task) -> Tensor:
        short = partial(self._fixed_at, steps=max(1, round(self.trial_share * self.steps)))
        chosen = best_schedule(task, short, self.trials) or self
        return chosen._fixed_weights(task.problem.shape[0])

    def _fixed_at(self, mask: float, power: float, steps: int) -> Self:
        return self.replace(schedule="fixed", mask=mask, power=power, steps=steps)


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [MaskedLstm]
