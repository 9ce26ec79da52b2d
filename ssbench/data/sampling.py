"""Random choices of rows that come out the same on every machine and NumPy release."""

import numpy as np

from ssbench.contracts.dataset import UNLABELLED, Examples
from ssbench.contracts.problem import Array
from ssbench.errors import InputError
from ssbench.hashing import digest

_MIXED = -2


def uniform(count: int, purpose: str, seed: int = 0) -> Array:
    """Floats in [0, 1). NumPy promises stable raw bits, but not stable draws made from them."""
    bits = np.random.PCG64(int(digest(purpose, seed), 16)).random_raw(count)
    return (bits >> 11) / 2**53


def shuffle(count: int, purpose: str, seed: int = 0) -> Array:
    return np.argsort(uniform(count, purpose, seed), kind="stable")


def rank_in_class(labels: Array) -> Array:
    """How many earlier rows have the same label."""
    by_class = np.argsort(labels, kind="stable")
    rank = np.empty_like(by_class)
    rank[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return rank


def hold_out(examples: Examples, share: float) -> tuple[Examples, Examples]:
    """Set aside about this share of each class, in whole groups. Returns (kept, held out).

    Groups that span classes are drawn together. Unlabelled rows of a held-out group are dropped.
    """
    labels, labelled = examples.labels, examples.labels != UNLABELLED
    names = np.arange(len(labels)) if examples.groups is None else examples.groups
    groups = np.unique(names, return_inverse=True)[1]
    sizes = np.bincount(groups, weights=labelled)
    strata = np.full(len(sizes), UNLABELLED)
    strata[groups[labelled]] = labels[labelled]
    strata[groups[labelled & (labels != strata[groups])]] = _MIXED

    held = np.zeros(len(sizes), bool)
    order = shuffle(len(sizes), "hold out")
    for stratum in np.setdiff1d(strata, [UNLABELLED]):
        members = order[strata[order] == stratum]
        midpoints = np.cumsum(sizes[members]) - sizes[members] / 2
        count = max(1, np.searchsorted(midpoints, share * sizes[members].sum()))
        held[members[: min(count, len(members) - 1)]] = True
    if not held.any():
        raise InputError("there are too few groups of labelled rows to hold any out")
    return examples.take(~held[groups]), examples.take(held[groups] & labelled)
