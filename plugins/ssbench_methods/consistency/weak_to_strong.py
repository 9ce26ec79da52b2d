"""The FixMatch family, in which guesses on weak views are the targets for strong views."""

from typing import TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssbench import Batch, Problem, Task
from ssbench.nn import Alignment
from ssbench_methods.consistency.student import ConsistencyMethod, Student


class WeakToStrongMethod(ConsistencyMethod):
    ramp_up: float = Field(default=0.0, ge=0, le=1)
    """The share of the steps over which the unlabelled loss's weight rises from 0."""
    align: bool = False
    """Reweight the guesses, so that classes are guessed as often as they are labelled."""
    joint_pass: bool = False
    """Let weak views share batch norm with the rest, as the papers do. It is slower."""


M = TypeVar("M", bound=WeakToStrongMethod)


class WeakToStrong(Student[M]):
    def __init__(self, method: M, problem: Problem) -> None:
        super().__init__(method, problem)
        self.alignment = Alignment(problem.n_classes, method.statistics_decay)

    def prepare(self, task: Task) -> None:
        shares = np.bincount(task.labels, minlength=self.n_classes) / len(task.labels)
        self.alignment.prior.copy_(torch.from_numpy(shares))

    def predictions(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the labelled rows, guesses on the weak views, and logits of the strong."""
        sizes = [len(batch.labelled), len(batch.unlabelled)]
        if self.labelled_view is self.strong:
            taught = self.strong(torch.cat([batch.labelled, batch.unlabelled]))
        else:
            taught = torch.cat([self.labelled_view(batch.labelled), self.strong(batch.unlabelled)])
        weak = self.weak(batch.unlabelled)
        if self.method.joint_pass:
            labelled, strong, logits = self(torch.cat([taught, weak])).split([*sizes, len(weak)])
            guesses = logits.detach().softmax(1)
        else:
            guesses = self.guess(weak)
            labelled, strong = self(taught).split(sizes)
        return labelled, self.alignment(guesses) if self.method.align else guesses, strong
