import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench.nn import RunningMean, normalised, weighted_cross_entropy
from ssbench_methods.consistency.weak_to_strong import WeakToStrong, WeakToStrongMethod


class FreeMatch(WeakToStrongMethod):
    """FixMatch with thresholds that follow the model's own confidence, and a fairness term.

    Wang et al. 2023, "FreeMatch: Self-adaptive Thresholding for Semi-supervised Learning".
    """

    name = "freematch"

    fairness_weight: float = Field(default=0.01, ge=0)
    """Weight of the fairness term, whose sign is that of the authors' code."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(WeakToStrong[FreeMatch]):
    def __init__(self, method: FreeMatch, problem: Problem) -> None:
        super().__init__(method, problem)
        decay, chance = method.statistics_decay, 1 / self.n_classes
        self.usual_confidence = RunningMean((), decay, chance)
        self.usual_guess = RunningMean((self.n_classes,), decay, chance)
        self.usual_histogram = RunningMean((self.n_classes,), decay, chance)

    def loss(self, batch: Batch) -> Losses:
        labelled, guesses, strong = self.predictions(batch)
        confidence, guessed = guesses.max(1)
        level = self.usual_confidence(confidence.mean())
        usual = self.usual_guess(guesses.mean(0))
        histogram = self.usual_histogram(self._one_hot(guessed).mean(0))
        accepted = confidence >= level * usual.gather(0, guessed) / usual.amax()

        mass = (accepted[:, None] * strong.softmax(1)).sum(0)
        wins = (accepted[:, None] * self._one_hot(strong.argmax(1))).sum(0)
        fairness = (_per_win(usual, histogram) * (_per_win(mass, wins) + 1e-12).log()).sum()
        return {
            "labelled": F.cross_entropy(labelled, batch.labels),
            "unlabelled": self.weight(batch) * weighted_cross_entropy(strong, guessed, accepted),
            "fairness": self.method.fairness_weight * accepted.any() * fairness,
        }

    def _one_hot(self, classes: Tensor) -> Tensor:
        return F.one_hot(classes, self.n_classes).float()


def _per_win(mass: Tensor, wins: Tensor) -> Tensor:
    """Each class's probability over how often it comes first, or 0 if it never does."""
    return normalised(mass * wins.reciprocal().where(wins > 1e-30, 0))


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [FreeMatch]
