import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ssbench import Batch, Losses, Method, Network, Problem, Task, hookimpl
from ssbench.nn import weighted_cross_entropy
from ssbench_methods.consistency.weak_to_strong import WeakToStrong, WeakToStrongMethod


class FlexMatch(WeakToStrongMethod):
    """FixMatch with lower thresholds for the classes that have few confident guesses so far.

    Zhang et al. 2021, "FlexMatch: Boosting Semi-Supervised Learning with Curriculum Pseudo
    Labeling".
    """

    name = "flexmatch"

    threshold: float = Field(default=0.95, ge=0, le=1)
    """The confidence at which a guess is remembered, and the highest threshold of any class."""

    def build(self, problem: Problem) -> Network:
        return _Network(self, problem)


class _Network(WeakToStrong[FlexMatch]):
    remembered: Tensor
    """For each row of the pool, 1 + its latest confident guess, or 0 if it has had none."""

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        nothing = torch.zeros(len(task.unlabelled), dtype=torch.int64)
        self.register_buffer("remembered", nothing, persistent=False)

    def loss(self, batch: Batch) -> Losses:
        labelled, guesses, strong = self.predictions(batch)
        confidence, guessed = guesses.max(1)
        counts = self.remembered.new_zeros(1 + self.n_classes)
        counts.scatter_add_(0, self.remembered, torch.ones_like(self.remembered))
        learnt = (counts[1:] / counts.amax()).gather(0, guessed)
        accepted = confidence >= self.method.threshold * learnt / (2 - learnt)

        rows = batch.pool_positions
        earlier = self.remembered.gather(0, rows)
        latest = earlier.where(confidence < self.method.threshold, 1 + guessed)
        # A row can come twice where two epochs meet, and a plain scatter would then be a race.
        self.remembered.scatter_reduce_(0, rows, latest, "amax", include_self=False)
        return {
            "labelled": F.cross_entropy(labelled, batch.labels),
            "unlabelled": self.weight(batch) * weighted_cross_entropy(strong, guessed, accepted),
        }


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [FlexMatch]
