"""One cell from its split to its scores."""

from time import process_time

import numpy as np

from ssbench.contracts.dataset import UNLABELLED
from ssbench.contracts.method import Predictor
from ssbench.contracts.task import Monitor, Rows
from ssbench.planning.cells import Cell
from ssbench.planning.tasks import make_task
from ssbench.results.models import Learned
from ssbench.results.rows import Machine, Result
from ssbench.results.scoring import (
    as_classes,
    check_independence,
    name_outputs,
    probabilities,
    score,
)
from ssbench.running.checkpoints import Checkpoint
from ssbench.running.messages import Orders
from ssbench.training.curves import thinned
from ssbench.training.method import NeuralMethod
from ssbench.training.random_state import RandomState


class CellRun:
    """Call `advance` until `trained`, then `finish`."""

    def __init__(
        self, cell: Cell, monitor: Monitor, machine: Machine, orders: Orders = Orders()
    ) -> None:
        self._cell, self._machine, self._keep_model = cell, machine, orders.keep_models
        self._split = cell.split()
        self._task = make_task(cell, self._split, monitor)
        method = cell.recipe.method
        self._training = method.start(self._task) if isinstance(method, NeuralMethod) else None
        self._checkpoint = None
        if self._training and orders.checkpoints:
            self._checkpoint = Checkpoint(orders.checkpoints / cell.key, orders.checkpoint_seconds)
            self._checkpoint.resume(self._training)

    @property
    def trained(self) -> bool:
        return self._training is None or self._training.trained

    def advance(self, steps: int) -> None:
        if self._training:
            self._training.advance(steps)
            if self._checkpoint:
                self._checkpoint.save_if_due(self._training)

    def finish(self) -> Result:
        if self._training:
            return self._result(self._training.finish(), self._training.seconds)
        with RandomState(self._cell.seed, "cpu"):
            started = process_time()
            predictor = self._cell.recipe.method.fit(self._task)
            return self._result(predictor, process_time() - started)

    def close(self) -> None:
        if self._training:
            self._training.close()

    def _result(self, predictor: Predictor, seconds: float) -> Result:
        data, split, scaling = self._cell.data, self._split, self._task.labelled.scaling
        n_classes = data.problem.n_classes
        train_index, train_labels = split.labelled, split.labels
        if self._cell.budget == 0:
            train_index = split.pool[data.array("train_labels")[split.pool] != UNLABELLED]
            train_labels = data.array("train_labels")[train_index]
        train = Rows(data.array("train_inputs"), train_index, scaling)
        test_labels = data.array("test_labels")
        test = Rows(data.array("test_inputs"), np.arange(len(test_labels)), scaling)

        check_independence(predictor, train, n_classes)
        on_train, on_test = (probabilities(predictor, rows, n_classes) for rows in (train, test))
        outputs = name_outputs(on_train, train_labels) if self._cell.budget == 0 else None
        on_train, on_test = as_classes(on_train, outputs), as_classes(on_test, outputs)
        return Result(
            scores=score(on_test, test_labels),
            train_accuracy=score(on_train, train_labels).accuracy,
            train_seconds=seconds + sum(self._task.monitor.extra_seconds),
            n_labelled=len(split.labelled),
            n_unlabelled=len(self._task.unlabelled),
            n_scored=len(test_labels),
            split_hash=split.hash,
            curves=[thinned(curve) for curve in self._task.monitor.curves],
            machine=self._machine,
            learned=Learned(predictor.arrays(), scaling, outputs) if self._keep_model else None,
        )
