"""What a neural method hands to the loop, and what the loop hands back at each step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch.nn.functional as F
from torch import Tensor, nn

from ssbench.contracts.task import Task
from ssbench.training.optimisers import SGD, Adam, LinearDecay

Losses = Mapping[str, Tensor]
"""Named scalars, already weighted. Their sum is minimised, and each is recorded as a curve."""


@dataclass(frozen=True)
class Batch:
    labelled: Tensor
    labels: Tensor
    unlabelled: Tensor
    """Has no rows when the pool is withheld."""
    pool_positions: Tensor
    """Where each unlabelled row stands in the pool, for methods that remember examples."""
    progress: Tensor
    """The share of this phase's steps that is done, as a scalar."""
    teacher: nn.Module | None = None
    """The moving average of the network, if the method asks for one."""


class Network(nn.Module):
    """Gives logits for inputs from `forward`, and a loss for a batch from `loss`.

    Keep all state in parameters and buffers, and change it in place. A step that does so, with
    fixed shapes and no tensor read from Python, is captured in a CUDA graph.
    """

    def loss(self, batch: Batch) -> Losses:
        return {"labelled": F.cross_entropy(self(batch.labelled), batch.labels)}

    def prepare(self, task: Task) -> None:
        """Set up whatever depends on the training rows, before the first step."""

    def finish(self, task: Task) -> None:
        """Adjust the final weights or statistics, without gradients, after the last step."""


@dataclass(frozen=True)
class Phase:
    """A stretch of training with its own optimiser. A batch is never larger than its source."""

    steps: int
    labelled_batch: int
    unlabelled_batch: int = 0
    optimiser: Adam | SGD = field(default_factory=Adam)
    schedule: Callable[[float], float] = field(default_factory=LinearDecay)
    """From the share of steps done to a multiple of the learning rate."""
    loss: Callable[[Batch], Losses] | None = None
    """Stands in for the network's `loss`. Parameters that it does not reach stay as they are."""
    clip_value: float | None = None
    """A bound on each element of the gradient."""
    name: str = ""
