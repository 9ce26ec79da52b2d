"""Which rows are labelled. That depends on the data, the budget and the seed, and nothing else."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ssbench.contracts.dataset import UNLABELLED
from ssbench.contracts.problem import Array
from ssbench.data.prepared import PreparedData
from ssbench.errors import InputError
from ssbench.hashing import digest, digest_array

Budget = int | Literal["all"]


@dataclass(frozen=True)
class Split:
    labelled: Array
    """Training rows whose labels are given, in a random order."""
    labels: Array
    pool: Array
    hash: str


def parse_budget(value: Any) -> Any:
    if value == "all" or (type(value) is int and value >= 0):
        return value
    raise ValueError(f'each should be a whole number from 0 up, or "all", not {value!r}')


def check_budget(data: PreparedData, budget: Budget) -> None:
    count, name = min(zip(data.class_counts, data.problem.classes, strict=True))
    needed = 1 if budget == "all" else budget
    if count < needed:
        raise InputError(
            f"labels_per_class = {budget} is more than class {name!r} has: "
            f"{count} labelled training rows"
        )


def draw_split(data: PreparedData, budget: Budget, seed: int) -> Split:
    """Take each class's first rows in one shuffle, so that smaller budgets nest in larger ones."""
    labels = data.array("train_labels")
    # NumPy promises the same raw bits in every release, but not the same permutations.
    shuffled = np.argsort(np.random.PCG64(seed).random_raw(len(labels)), kind="stable")
    labelled = shuffled[labels[shuffled] != UNLABELLED]
    if budget != "all":
        labelled = labelled[_rank_in_class(labels[labelled]) < budget]
    pool = np.arange(len(labels))
    split_hash = digest(data.content_hash, digest_array(labelled), digest_array(pool))
    return Split(labelled, labels[labelled], pool, split_hash)


def _rank_in_class(labels: Array) -> Array:
    """How many earlier rows have the same label."""
    by_class = np.argsort(labels, kind="stable")
    rank = np.empty_like(by_class)
    rank[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return rank
