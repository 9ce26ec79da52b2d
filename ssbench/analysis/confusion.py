"""Which classes a method mistakes for which."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ssbench.contracts.problem import Array

MOST_CLASSES_SHOWN = 40
_PAIRS_SHOWN = 8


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
    """The (true, predicted) pairs with the largest share of their class at any of these budgets."""
    worst = np.nan_to_num([confusion.percent for confusion in confusions]).max(axis=0)
    np.fill_diagonal(worst, 0)
    order = np.argsort(-worst, axis=None, kind="stable")[:_PAIRS_SHOWN]
    return [divmod(int(place), len(worst)) for place in order if worst.flat[place] > 0]


def _percent(part: Array, whole: Array) -> Array:
    return np.asarray(100 * part / np.where(whole > 0, whole, np.nan))
