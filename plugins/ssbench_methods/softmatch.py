import torch.nn.functional as F
from pydantic import Field

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench.nn import Alignment, RunningMean, weighted_cross_entropy
from ssbench_methods.consistency.weak_to_strong import WeakToStrong, WeakToStrongMethod


class SoftMatch(WeakToStrongMethod):
    """FixMatch with no threshold: guesses below the usual confidence fade along a Gaussian.

    Chen et al. 2023, "SoftMatch: Addressing the Quantity-Quality Trade-off in Semi-supervised
    Learning".
    """

    name = "softmatch"

    sigmas: float = Field(default=2.0, gt=0)
    """The Gaussian is this many times narrower than the spread of the confidences."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(WeakToStrong[SoftMatch]):
    def __init__(self, method: SoftMatch, problem: Problem) -> None:
        super().__init__(method, problem)
        self.to_uniform = Alignment(self.n_classes, method.statistics_decay)
        self.usual_mean = RunningMean((), method.statistics_decay, 1 / self.n_classes)
        self.usual_variance = RunningMean((), method.statistics_decay, 1)

    def loss(self, batch: Batch) -> Losses:
        labelled, guesses, strong = self.predictions(batch)
        guessed = guesses.argmax(1)
        confidence = self.to_uniform(guesses).amax(1)
        shortfall = (self.usual_mean(confidence.mean()) - confidence).clamp(min=0)
        variance = self.usual_variance(confidence.var()).clamp(min=1e-12) / self.method.sigmas**2
        weights = (-shortfall.square() / (2 * variance)).exp()
        return {
            "labelled": F.cross_entropy(labelled, batch.labels),
            "unlabelled": self.weight(batch) * weighted_cross_entropy(strong, guessed, weights),
        }


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [SoftMatch]
