"""Builds what a method is given, and withholds the rest."""

import numpy as np

from ssbench.contracts.problem import Array
from ssbench.contracts.task import Monitor, Rows, Scaling, Task
from ssbench.planning.cells import Cell
from ssbench.planning.splits import Split


def make_task(cell: Cell, split: Split, monitor: Monitor) -> Task:
    inputs = cell.data.array("train_inputs")
    pool = split.pool if cell.recipe.sees_pool else split.pool[:0]
    scaling = fit_scaling(inputs, np.union1d(split.labelled, pool), cell.data.standardise)
    return Task(
        cell.data.problem,
        labelled=Rows(inputs, split.labelled.copy(), scaling),
        labels=split.labels.copy(),
        unlabelled=Rows(inputs, pool.copy(), scaling),
        seed=cell.seed,
        compute=cell.recipe.compute,
        monitor=monitor,
    )


def fit_scaling(inputs: Array, visible: Array, standardise: bool) -> Scaling:
    """Fit on the visible rows alone, so that not even a mean of the pool reaches a control."""
    if not standardise:
        brightest = 255 if inputs.dtype == np.uint8 else 1
        return Scaling(factor=np.array([1 / brightest], np.float32))
    rows, axes = Rows(inputs, visible), tuple(range(inputs.ndim - 1))
    count = len(rows) * np.prod(inputs.shape[1:-1])
    mean = np.sum([chunk.sum(axes, dtype=np.float64) for chunk in rows.chunks()], axis=0) / count
    spread = np.sqrt(sum(np.square(chunk - mean).sum(axes) for chunk in rows.chunks()) / count)
    return Scaling(mean.astype(np.float32), 1 / np.where(spread > 0, spread, 1).astype(np.float32))
