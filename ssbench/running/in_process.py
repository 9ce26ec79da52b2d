"""A task from arrays that are already in memory, for training in the caller's own process."""

import numpy as np

from ssbench.contracts.dataset import UNLABELLED, Examples
from ssbench.contracts.problem import Problem
from ssbench.contracts.task import Rows, Task
from ssbench.planning.tasks import fit_scaling


def task_from(
    problem: Problem, train: Examples, sees_pool: bool, seed: int, standardise: bool = False
) -> Task:
    """The task that a cell would get: labelled rows shuffled, and the pool in order."""
    labelled = np.random.default_rng(seed).permutation(np.flatnonzero(train.labels != UNLABELLED))
    pool = np.arange(len(train.labels) if sees_pool else 0)
    scaling = fit_scaling(train.inputs, np.union1d(labelled, pool), standardise)
    return Task(
        problem,
        labelled=Rows(train.inputs, labelled, scaling),
        labels=train.labels[labelled],
        unlabelled=Rows(train.inputs, pool, scaling),
        seed=seed,
    )
