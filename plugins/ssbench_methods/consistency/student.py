"""The settings and the network of a method that adds a loss on unlabelled data to a recipe."""

from dataclasses import replace
from typing import TypeVar

import torch
from pydantic import Field
from torch import Tensor

from ssbench import Batch, Method, Network, Phase
from ssbench.nn import frozen_statistics
from ssbench_methods.consistency.recipe import Learner, Recipe
from ssbench_methods.supervised import Supervised


class ConsistencyMethod(Recipe):
    """Its control is `supervised` with the same recipe."""

    unlabelled_batch_size: int = Field(default=96, ge=2)
    """Unlabelled examples in a step."""
    unlabelled_weight: float = Field(default=1.0, ge=0)
    """Weight of the unlabelled loss."""
    ramp_up: float = Field(default=0.4, ge=0, le=1)
    """The share of the steps over which that weight rises from 0."""

    def control(self) -> Method:
        return Supervised(**{name: getattr(self, name) for name in Recipe.model_fields})

    def phases(self, network: Network) -> list[Phase]:
        [phase] = super().phases(network)
        return [replace(phase, unlabelled_batch=self.unlabelled_batch_size)]


M = TypeVar("M", bound=ConsistencyMethod)


class Student(Learner[M]):
    def weight(self, batch: Batch) -> Tensor | float:
        """The unlabelled loss's weight at this step."""
        full, ramp_up = self.method.unlabelled_weight, self.method.ramp_up
        return full * (batch.progress / ramp_up).clamp(max=1) if ramp_up else full

    def aside(self, inputs: Tensor) -> Tensor:
        """Logits from a pass that leaves batch norm's running statistics as they are."""
        with frozen_statistics(self):
            return self.forward(inputs)

    def guess(self, inputs: Tensor) -> Tensor:
        """Class probabilities to use as targets, so without a gradient."""
        with torch.no_grad():
            return self.aside(inputs).softmax(1)
