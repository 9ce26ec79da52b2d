"""Gathers all that the audit finds in each of a suite's data sets."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ssbench.analysis.audit.copies import Copies, count_copies
from ssbench.analysis.audit.neighbours import NeighbourScores, score_splits
from ssbench.contracts.problem import Array
from ssbench.data.folder import DataFolder
from ssbench.data.near_copies import as_points, copy_groups, first_identical
from ssbench.data.prepared import PreparedData, prepare
from ssbench.errors import explained_in
from ssbench.planning.protocols import Protocol
from ssbench.planning.splits import Budget, draw_split
from ssbench.planning.suite import DatasetRow, Suite


@dataclass(frozen=True)
class Audit:
    name: str
    data: PreparedData
    labels: Array
    """Of the training rows, and then of the test rows."""
    train_rows: int
    exact: Copies
    near: Copies
    """Exact copies count among these too."""
    scores: NeighbourScores
    groups_a_class: dict[Budget, float]
    """How many different groups of copies a class's labels come from, on average."""

    @property
    def test_rows(self) -> int:
        return len(self.labels) - self.train_rows

    @property
    def test_counts(self) -> Array:
        return np.bincount(self.labels[self.train_rows :], minlength=self.data.problem.n_classes)


def audit_suite(suite: Suite, folder: DataFolder) -> Iterator[Audit]:
    """Each different data set once, as it is loaded for the first seed, before any protocol."""
    seen, seed = set(), suite.settings.seeds[0]
    for dataset in suite.datasets:
        with explained_in(f"data set {dataset.label}"):
            data = prepare(dataset.plugin, folder, seed)
        if data.content_hash not in seen:
            seen.add(data.content_hash)
            yield _audit(dataset, data, suite.settings.labels_per_class, seed)


def _audit(dataset: DatasetRow, data: PreparedData, budgets: list[Budget], seed: int) -> Audit:
    inputs, labels = (
        np.concatenate([data.array(f"train_{part}"), data.array(f"test_{part}")])
        for part in ("inputs", "labels")
    )
    given = data.array("train_groups")
    train, test, both = slice(len(given)), slice(len(given), None), slice(None)
    identical = first_identical(inputs)
    in_train, in_test, in_both = (copy_groups(inputs[p], labels[p]) for p in (train, test, both))
    share = dataset.protocol.validation_share
    return Audit(
        dataset.label,
        data,
        labels,
        train_rows=len(given),
        exact=count_copies(identical[train], identical[test], identical, labels),
        near=count_copies(in_train, in_test, in_both, labels),
        scores=score_splits(as_points(inputs), labels, given, in_train, share),
        groups_a_class={
            budget: _groups_a_class(data, in_train, budget, seed)
            for budget in [*budgets, "all"]
            if 0 < (budget if isinstance(budget, int) else 1) <= min(data.class_counts)
        },
    )


def _groups_a_class(data: PreparedData, copies: Array, budget: Budget, seed: int) -> float:
    split, n_classes = draw_split(data, Protocol(), budget, seed), data.problem.n_classes
    return len(np.unique(copies[split.labelled] * n_classes + split.labels)) / n_classes
