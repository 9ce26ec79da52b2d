import torch
import torch.nn.functional as F
from pydantic import Field
from torch.distributions import Beta

from ssbench import Batch, Losses, Method, Network, Problem, hookimpl
from ssbench.nn import sharpened
from ssbench_methods.consistency.student import ConsistencyMethod, Student


class MixMatch(ConsistencyMethod):
    """Trains on blends of labelled examples and of unlabelled ones with sharpened guesses.

    Berthelot, Carlini, Goodfellow, Papernot, Oliver and Raffel 2019, "MixMatch: A Holistic
    Approach to Semi-Supervised Learning".
    """

    name = "mixmatch"

    unlabelled_weight: float = Field(default=10.0, ge=0)
    """Weight of the unlabelled loss. CIFAR-10's customary 100 can make a short run collapse."""
    temperature: float = Field(default=0.5, gt=0)
    """Sharpens the guesses."""
    alpha: float = Field(default=0.5, gt=0)
    """A step's blend is drawn from Beta(alpha, alpha)."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(Student[MixMatch]):
    def loss(self, batch: Batch) -> Losses:
        views = [self.weak(batch.unlabelled) for _ in range(2)]
        mean_guesses = (self.guess(views[0]) + self.guess(views[1])) / 2
        guesses = sharpened(mean_guesses, self.method.temperature)
        inputs = torch.cat([self.labelled_view(batch.labelled), *views])
        targets = torch.cat([F.one_hot(batch.labels, self.n_classes).float(), guesses, guesses])

        alpha = inputs.new_full((), self.method.alpha)
        draw = Beta(alpha, alpha, validate_args=False).sample()
        share = draw.minimum(1 - draw)
        partners = torch.rand(len(inputs), device=inputs.device).argsort()
        logits = self(inputs.lerp(inputs.index_select(0, partners), share))
        targets = targets.lerp(targets.index_select(0, partners), share)

        n = len(batch.labelled)
        return {
            "labelled": F.cross_entropy(logits[:n], targets[:n]),
            "unlabelled": self.weight(batch) * F.mse_loss(logits[n:].softmax(1), targets[n:]),
        }


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [MixMatch]
