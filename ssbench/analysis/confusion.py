"""Which classes a method mistakes for which."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ssbench.contracts.problem import Array

MOST_CLASSES_SHOWN = 40
_PAIRS_AT_EACH_END = 6


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: Array
    """By true class and then by predicted class, summed over seeds."""
    seeds: int

    @classmethod
    def of(cls, cells: pl.DataFrame) -> Self:
        counts = np.sum(cells["confusion"].to_list(), axis=0)
        return cls(cells["classes"][0].to_list(), counts, cells.height)

    @property
    def percent(self) -> Array:
        """Of each true class's rows. A class without rows has NaN."""
        return _percent(self.counts, self.counts.sum(axis=1, keepdims=True))

    @property
    def recall(self) -> Array:
        return self.percent.diagonal()

    @property
    def precision(self) -> Array:
        """In percent. A class that was never predicted has NaN."""
        return _percent(self.counts.diagonal(), self.counts.sum(axis=0))

    def shown_classes(self) -> list[int]:
        """All of them or, if that is too many to read, those in the most mistakes."""
        mistakes = self.counts.sum(axis=0) + self.counts.sum(axis=1) - 2 * self.counts.diagonal()
        return sorted(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES_SHOWN].tolist())


def most_confused(confusions: list[Confusion]) -> list[tuple[int, int]]:
    """The worst (true, predicted) pairs at the first budget, then any others at the last."""
    pairs = []
    for confusion in (confusions[0], confusions[-1]):
        shares = np.nan_to_num(confusion.percent)
        np.fill_diagonal(shares, 0)
        worst = np.argsort(-shares, axis=None, kind="stable")[:_PAIRS_AT_EACH_END]
        pairs += [divmod(int(place), len(shares)) for place in worst if shares.flat[place] > 0]
    return list(dict.fromkeys(pairs))


def _percent(part: Array, whole: Array) -> Array:
    return np.asarray(100 * part / np.where(whole > 0, whole, np.nan))
