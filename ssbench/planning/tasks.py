"""Builds what a method is given, and withholds the rest."""

from dataclasses import replace

import numpy as np

from ssbench.contracts.problem import Array
from ssbench.contracts.task import Monitor, Rows, Scaling, Task
from ssbench.planning.cells import Cell
from ssbench.planning.splits import Split


def make_task(cell: Cell, split: Split, monitor: Monitor) -> Task:
    inputs = cell.data.array("train_inputs")
    pool = split.pool if cell.recipe.sees_pool else split.pool[:0]
    scaling = fit_scaling(inputs, np.union1d(split.labelled, pool), cell.data.standardise)
    scaling = replace(scaling, fills_gaps=cell.data.has_gaps)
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
    count = np.maximum(1, sum((~np.isnan(chunk)).sum(axes) for chunk in rows.chunks()))
    mean = sum(np.nansum(chunk, axes, dtype=np.float64) for chunk in rows.chunks()) / count
    squares = sum(np.nansum(np.square(chunk - mean), axes) for chunk in rows.chunks())
    spread = np.sqrt(squares / count)
    # Nothing is learned from a column that never varies here, so it is zero in all other rows too.
    factor = 1 / np.where(spread > 0, spread, np.inf)
    return Scaling(mean.astype(np.float32), factor.astype(np.float32))
