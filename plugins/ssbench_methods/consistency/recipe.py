"""The settings and the network that a method shares with its control."""

from math import cos, pi
from typing import Generic, Literal, Self, TypeVar

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ssbench import (
    SGD,
    Adam,
    BackboneSetting,
    Batch,
    LinearDecay,
    Losses,
    Network,
    NeuralMethod,
    Phase,
    Problem,
)
from ssbench.nn import Augmentation, Classifier, set_momentum
from ssbench.nn.backbones import backbone_for


class Recipe(NeuralMethod):
    """A backbone, its augmentation, its optimiser and its moving average."""

    backbone: BackboneSetting | None = None
    """By default small-cnn for images, temporal-cnn for sequences, and otherwise mlp."""
    augmentation: Augmentation = Field(default_factory=Augmentation)
    """How far the weak and strong views go."""
    labelled_view: Literal["plain", "weak", "strong"] = "strong"
    """How labelled examples are augmented."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """AdamW, or SGD with Nesterov momentum 0.9."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Biases and batch norm have none."""
    schedule: Literal["linear", "cosine"] = "linear"
    """The learning rate falls to 0 over the last third, or follows cos(7π/16 × progress)."""
    ema: float | None = Field(default=None, ge=0, lt=1)
    """Decay of the average of the weights that is scored. By default 1 - 40/steps, up to 0.999."""

    @property
    def statistics_decay(self) -> float:
        """For running statistics: they forget their start early in a run of any length."""
        return min(0.999, max(0.0, 1 - 40 / self.steps))

    def ema_decay(self) -> float:
        return self.statistics_decay if self.ema is None else self.ema

    def suited_to(self, problem: Problem) -> Self:
        return super().suited_to(problem).replace(backbone=backbone_for(problem, self.backbone))

    def phases(self, network: Network) -> list[Phase]:
        optimiser: Adam | SGD = Adam(self.learning_rate, self.weight_decay)
        if self.optimiser == "sgd":
            optimiser = SGD(self.learning_rate, 0.9, nesterov=True, weight_decay=self.weight_decay)
        schedule = LinearDecay() if self.schedule == "linear" else _cosine
        return [Phase(self.steps, self.batch_size, 0, optimiser, schedule)]


def _cosine(progress: float) -> float:
    return cos(7 * pi / 16 * progress)


R = TypeVar("R", bound=Recipe)


class Learner(Classifier, Generic[R]):
    """A recipe's backbone and views, with the loss on the labels."""

    def __init__(self, method: R, problem: Problem) -> None:
        super().__init__(backbone_for(problem, method.backbone).build(problem))
        self.method, self.n_classes = method, problem.n_classes
        self.weak = method.augmentation.weak(problem)
        self.strong = method.augmentation.strong(problem)
        views = {"plain": nn.Identity(), "weak": self.weak, "strong": self.strong}
        self.labelled_view = views[method.labelled_view]
        # The averaged weights are scored with these statistics, so both look equally far back.
        set_momentum(self, 1 - max(method.ema_decay(), method.statistics_decay))

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs).float()

    def loss(self, batch: Batch) -> Losses:
        return {"labelled": F.cross_entropy(self(self.labelled_view(batch.labelled)), batch.labels)}
