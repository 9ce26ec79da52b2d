"""All that is stored about one data set of a suite, for charts and reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from ssbench.analysis.confusion import Confusion
from ssbench.analysis.metrics import Metric
from ssbench.analysis.reading import CONTROL_CHARACTERS, read_rows
from ssbench.analysis.sources import find_boards
from ssbench.analysis.summary import SUMMARISED, summarise
from ssbench.analysis.tables.layout import budgets_of
from ssbench.errors import InputError, unknown

_DETAILS = [
    *("confusion", "curves", "model", "settings", "dataset_settings", "protocol", "data_hash"),
    *("device", "precision_mode", "compiled", "hardware", "threads", "versions"),
]


@dataclass(frozen=True)
class Study:
    cells: pl.DataFrame
    """One row for each cell, failed ones included."""
    summary: pl.DataFrame
    metric: Metric

    @property
    def suite(self) -> str:
        return str(self.summary["suite"][0])

    @property
    def dataset(self) -> str:
        return str(self.summary["dataset"][0])

    @property
    def scored(self) -> pl.DataFrame:
        """The part of the summary that has results."""
        return self.summary.drop_nulls("mean")

    @property
    def methods(self) -> list[str]:
        """Those with results, best first."""
        return self.scored["method"].unique(maintain_order=True).to_list()

    @property
    def budgets(self) -> list[str]:
        """Those with results, from the fewest labels to the most."""
        return budgets_of(self.scored)

    @property
    def focus(self) -> str:
        """The budget for a chart that shows only one: the least of those with the most methods."""
        return max(self.budgets, key=self.scored["budget"].to_list().count)

    def confusions(self, method: str) -> dict[str, Confusion]:
        """By budget, from the fewest labels to the most."""
        cells = self.cells.drop_nulls("confusion").filter(method=method)
        return {
            b: Confusion.of(cells.filter(budget=b)) for b in self.budgets if b in cells["budget"]
        }

    def only(self, column: str, names: Sequence[str]) -> Self:
        kept = pl.col(column).is_in(list(names))
        return replace(self, cells=self.cells.filter(kept), summary=self.summary.filter(kept))


def load_studies(suite: str, places: Sequence[Path], metric: Metric) -> list[Study]:
    [board] = find_boards(places, suite)
    cells = read_rows(board, [*SUMMARISED, *_DETAILS], metric.name).with_columns(
        pl.col("classes").list.eval(pl.element().str.replace_all(CONTROL_CHARACTERS, "�"))
    )
    parts = summarise(cells, metric).partition_by("dataset")
    return [Study(cells.filter(dataset=part["dataset"][0]), part, metric) for part in parts]


def narrowed(studies: list[Study], column: str, names: Sequence[str]) -> list[Study]:
    """Keep these data sets, methods or budgets; all of them if there are no names."""
    known = {name for study in studies for name in study.scored[column]}
    for name in names:
        if name not in known:
            raise InputError(f"--{column}: {unknown(column, name, known)}")
    kept = [study.only(column, names) if names else study for study in studies]
    return [study for study in kept if study.methods]


def at_budget(budget: str) -> str:
    if budget.endswith("%"):
        return f"{budget} of the labels"
    words = {"0": "no labels", "1": "1 label per class", "all": "all labels"}
    return words.get(budget, f"{budget} labels per class")
