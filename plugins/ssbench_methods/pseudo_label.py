from pydantic import Field

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench.nn import weighted_cross_entropy
from ssbench_methods.consistency.student import ConsistencyMethod, Student


class PseudoLabel(ConsistencyMethod):
    """Trains on its own confident predictions.

    Lee 2013, "Pseudo-Label: The Simple and Efficient Semi-Supervised Learning Method for Deep
    Neural Networks".
    """

    name = "pseudo-label"

    threshold: float = Field(default=0.95, ge=0, le=1)
    """The confidence that a guess needs to be used."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(Student[PseudoLabel]):
    def loss(self, batch: Batch) -> Losses:
        logits = self.aside(self.weak(batch.unlabelled))
        confidence, guessed = logits.detach().softmax(1).max(1)
        unlabelled = weighted_cross_entropy(logits, guessed, confidence >= self.method.threshold)
        return {**super().loss(batch), "unlabelled": self.weight(batch) * unlabelled}


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [PseudoLabel]
