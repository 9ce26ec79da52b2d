import torch.nn.functional as F
from pydantic import Field

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench.nn import weighted_cross_entropy
from ssbench_methods.consistency.weak_to_strong import WeakToStrong, WeakToStrongMethod


class FixMatch(WeakToStrongMethod):
    """Confident guesses on weak views become the labels of strong views.

    Sohn et al. 2020, "FixMatch: Simplifying Semi-Supervised Learning with Consistency and
    Confidence".
    """

    name = "fixmatch"

    threshold: float = Field(default=0.95, ge=0, le=1)
    """The confidence that a guess needs to be used."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(WeakToStrong[FixMatch]):
    def loss(self, batch: Batch) -> Losses:
        labelled, guesses, strong = self.predictions(batch)
        confidence, guessed = guesses.max(1)
        accepted = confidence >= self.method.threshold
        return {
            "labelled": F.cross_entropy(labelled, batch.labels),
            "unlabelled": self.weight(batch) * weighted_cross_entropy(strong, guessed, accepted),
        }


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [FixMatch]
