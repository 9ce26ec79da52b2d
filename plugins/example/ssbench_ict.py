import torch
import torch.nn.functional as F
from pydantic import Field

from ssbench import NeuralMethod, hookimpl
from ssbench.nn import Classifier
from ssbench.nn.backbones import backbone_for


class Ict(NeuralMethod):
    """The prediction on a mix of two rows should be that mix of a teacher's predictions.

    Verma, Lamb, Kannala, Bengio and Lopez-Paz 2019, "Interpolation Consistency Training for
    Semi-Supervised Learning". The share λ is uniform, which is the paper's Beta(α, α) at α = 1.
    """

    name = "ict"

    weight: float = Field(default=30.0, ge=0)
    """Weight of the consistency loss, which it reaches after a quarter of the steps."""

    def control(self):
        return self.replace(weight=0.0) if self.weight else None

    def ema_decay(self):
        return 0.95

    def build(self, problem):
        return IctNetwork(backbone_for(problem).build(problem), self.weight)


class IctNetwork(Classifier):
    def __init__(self, backbone, weight):
        super().__init__(backbone)
        self.weight = weight

    def loss(self, batch):
        losses = {"labelled": F.cross_entropy(self(batch.labelled), batch.labels)}
        if self.weight:
            u, share = batch.unlabelled, torch.rand_like(batch.progress)
            guesses = batch.teacher(u).float().softmax(1)
            mixed = self(u.lerp(u.roll(1, 0), share)).float().softmax(1)
            error = F.mse_loss(mixed, guesses.lerp(guesses.roll(1, 0), share))
            losses["consistency"] = self.weight * (4 * batch.progress).clamp(max=1) * error
        return losses


@hookimpl
def ssbench_methods():
    return [Ict]
