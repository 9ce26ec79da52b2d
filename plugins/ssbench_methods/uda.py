from typing import Literal

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench.nn import sharpened, weighted_cross_entropy
from ssbench_methods.consistency.weak_to_strong import WeakToStrong, WeakToStrongMethod


class Uda(WeakToStrongMethod):
    """Confident guesses on weak views, sharpened, become the soft targets of strong views.

    Xie, Dai, Hovy, Luong and Le 2020, "Unsupervised Data Augmentation for Consistency Training".
    """

    name = "uda"

    threshold: float = Field(default=0.8, ge=0, le=1)
    """The confidence that a guess needs to be used."""
    temperature: float = Field(default=0.4, gt=0)
    """Sharpens the guesses."""
    annealing: Literal["none", "linear", "exp", "log"] = "none"
    """Leave out labelled examples that are learnt beyond a ceiling, which rises in this way."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(WeakToStrong[Uda]):
    def loss(self, batch: Batch) -> Losses:
        labelled, guesses, strong = self.predictions(batch)
        accepted = guesses.amax(1) >= self.method.threshold
        targets = sharpened(guesses, self.method.temperature)
        return {
            "labelled": self._annealed(labelled, batch),
            "unlabelled": self.weight(batch) * weighted_cross_entropy(strong, targets, accepted),
        }

    def _annealed(self, logits: Tensor, batch: Batch) -> Tensor:
        match self.method.annealing:
            case "none":
                return F.cross_entropy(logits, batch.labels)
            case "linear":
                risen = batch.progress
            case "exp":
                risen = (5 * (batch.progress - 1)).exp()
            case "log":
                risen = 1 - (-5 * batch.progress).exp()
        chance = 1 / self.n_classes
        learnt = logits.detach().softmax(1).gather(1, batch.labels[:, None])[:, 0]
        return weighted_cross_entropy(logits, batch.labels, learnt <= chance + (1 - chance) * risen)


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [Uda]
