"""Which rows are labelled. That depends on the data, protocol, budget and seed, and no more."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssbench.contracts.dataset import UNLABELLED
from ssbench.contracts.problem import Array
from ssbench.data.prepared import PreparedData
from ssbench.data.sampling import rank_in_class, shuffle, uniform
from ssbench.errors import InputError
from ssbench.hashing import digest, digest_array
from ssbench.planning.protocols import Protocol

Budget = int | str
"""Labels for each class, a share of each class such as "10%", or "all"."""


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
    share = isinstance(value, str) and re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*%\s*", value)
    if share and 0 < float(share[1]) <= 100:
        return f"{float(share[1]):g}%"
    raise ValueError(f'each should be a count, a share such as "5%", or "all", not {value!r}')


def labels_in_each_class(data: PreparedData, budget: Budget) -> Array:
    counts = np.array(data.class_counts)
    if isinstance(budget, int):
        wanted = np.full_like(counts, min(budget, max(data.class_counts) + 1))
    else:
        share = 1 if budget == "all" else float(budget.removesuffix("%")) / 100
        wanted = np.maximum(1, np.round(share * counts)).astype(int)
    if (wanted > counts).any():
        raise InputError(
            f"labels_per_class = {budget} is more than class "
            f"{data.problem.classes[counts.argmin()]!r} has: {counts.min()} labelled training rows"
        )
    return wanted


def draw_split(data: PreparedData, protocol: Protocol, budget: Budget, seed: int) -> Split:
    """Take each class's first rows in one shuffle, so that smaller budgets nest in larger ones."""
    labels = data.array("train_labels")
    order = shuffle(len(labels), "labels", seed)
    order = order[labels[order] != UNLABELLED]
    wanted = labels_in_each_class(data, budget)
    labelled = order[rank_in_class(labels[order]) < wanted[labels[order]]]
    given = _with_noise(labels, data.problem.n_classes, protocol.label_noise, seed)[labelled]

    pool = np.arange(len(labels))
    if protocol.pool_size is not None:
        others = shuffle(len(labels), "pool", seed)
        pool = np.union1d(labelled, others[~np.isin(others, labelled)][: protocol.pool_size])
    split_hash = digest(data.content_hash, [digest_array(part) for part in (labelled, given, pool)])
    return Split(labelled, given, pool, split_hash)


def _with_noise(labels: Array, n_classes: int, chance: float, seed: int) -> Array:
    """A row that is wrong at one budget is wrong in the same way at every other."""
    offsets = 1 + (uniform(len(labels), "wrong label", seed) * (n_classes - 1)).astype(np.int64)
    wrong = uniform(len(labels), "label noise", seed) < chance
    return np.where(wrong, (labels + offsets) % n_classes, labels)
