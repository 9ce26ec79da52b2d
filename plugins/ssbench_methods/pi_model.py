import torch.nn.functional as F
from pydantic import Field

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench_methods.consistency.student import ConsistencyMethod, Student


class PiModel(ConsistencyMethod):
    """Asks for the same prediction on two weak views of an example.

    Laine and Aila 2017, "Temporal Ensembling for Semi-Supervised Learning".
    """

    name = "pi-model"

    unlabelled_weight: float = Field(default=10.0, ge=0)
    """Weight of the unlabelled loss."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(Student[PiModel]):
    def loss(self, batch: Batch) -> Losses:
        targets = self.guess(self.weak(batch.unlabelled))
        unlabelled = F.mse_loss(self.aside(self.weak(batch.unlabelled)).softmax(1), targets)
        return {**super().loss(batch), "unlabelled": self.weight(batch) * unlabelled}


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [PiModel]
