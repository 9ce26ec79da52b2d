"""Shows that a method learns from the pool, and not merely from its batch-norm statistics.

It is trained twice, on pools that differ in their unlabelled rows alone. The second training is
given the first one's batch statistics, so only another route can make the models differ.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ssbench.testing.trial import Trial
from ssbench.testing.verdicts import CheckError

_NO_DIFFERENCE = 1e-6

_Statistics = dict[tuple[int, int], tuple[Tensor, Tensor]]
"""Variance and mean, by the number of the call and its channels."""


def uses_the_pool(trial: Trial) -> None:
    # A pool may only start to count once the model is confident, so longer trainings follow.
    for steps in trial.lengths:
        statistics: _Statistics = {}
        with _KeptStatistics(statistics):
            first = trial.predict(trial.fit(trial.task(), steps))
        try:
            with _KeptStatistics(statistics):
                second = trial.predict(trial.fit(trial.task(trial.data.other_pool), steps))
        except FloatingPointError:
            return  # It strayed so far from the first that those statistics no longer hold it.
        if np.abs(first - second).max() > _NO_DIFFERENCE:
            return
    raise CheckError(
        "It has a control, so it claims to use the pool. But other unlabelled rows give the same "
        "model, once batch-norm statistics are held fixed."
    )


class _KeptStatistics(TorchFunctionMode):
    """Batch norm takes its statistics as constants from a record, and adds those not yet there."""

    def __init__(self, record: _Statistics) -> None:
        super().__init__()
        self._record, self._calls = record, 0

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is F.batch_norm and kwargs and kwargs["training"]:
            return self._normalised(*args, **kwargs)
        return func(*args, **(kwargs or {}))

    def _normalised(
        self, inputs: Tensor, running_mean: Tensor | None, running_var: Tensor | None, **rest: Any
    ) -> Tensor:
        self._calls += 1
        own = torch.var_mean(inputs.detach(), [0, *range(2, inputs.ndim)], correction=0)
        variance, mean = self._record.setdefault((self._calls, inputs.shape[1]), own)
        if running_mean is not None and running_var is not None:
            running_mean.data.lerp_(mean, rest["momentum"])
            running_var.data.lerp_(variance, rest["momentum"])
        return F.batch_norm(inputs, mean, variance, rest["weight"], rest["bias"], eps=rest["eps"])
