from typing import Self, cast

import torch.nn.functional as F
from pydantic import Field

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench_methods.consistency.student import ConsistencyMethod, Student


class MeanTeacher(ConsistencyMethod):
    """Asks for the prediction that the moving average of the weights makes on another weak view.

    Tarvainen and Valpola 2017, "Mean Teachers Are Better Role Models".
    """

    name = "mean-teacher"

    unlabelled_weight: float = Field(default=50.0, ge=0)
    """Weight of the unlabelled loss."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(Student[MeanTeacher]):
    def loss(self, batch: Batch) -> Losses:
        targets = cast(Self, batch.teacher).guess(self.weak(batch.unlabelled))
        unlabelled = F.mse_loss(self.aside(self.weak(batch.unlabelled)).softmax(1), targets)
        return {**super().loss(batch), "unlabelled": self.weight(batch) * unlabelled}


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [MeanTeacher]
