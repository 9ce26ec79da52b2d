"""Lays a summary out as tables of text: methods down, budgets across."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from ssbench.analysis.metrics import Metric
from ssbench.durations import duration

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def leaderboard_tables(summary: pl.DataFrame, metric: Metric) -> list[Table]:
    """For each data set, its scores and then, if any method has a control, its gains."""
    tables = []
    for (suite, dataset), part in summary.group_by("suite", "dataset", maintain_order=True):
        budgets = _budgets(part)
        methods = {
            method: {row["budget"]: row for row in rows.iter_rows(named=True)}
            for (method,), rows in part.group_by("method", maintain_order=True)
        }
        unit = " (%)" if metric.percent else ""
        name = metric.name.replace("_", " ")
        if part["scored_on"][0] == "validation":
            name += " on validation"
        title = f"{suite}, {dataset}: {name}{unit}, mean ± 95% interval"
        tables.append(_scores(title, budgets, methods, metric))
        if part["control"].count():
            tables.append(_gains([budget for budget in budgets if budget != "0"], methods, metric))
    return tables


def _budgets(part: pl.DataFrame) -> list[str]:
    """From the fewest labels to the most."""
    sizes = part.group_by("budget").agg(pl.col("n_labelled").max())
    order = "n_labelled", pl.col("budget").str.len_chars(), "budget"
    return sizes.sort(order, nulls_last=True)["budget"].to_list()


def _scores(
    title: str, budgets: list[str], methods: dict[str, dict[str, Row]], metric: Metric
) -> Table:
    lines = []
    for method, by_budget in methods.items():
        seeds = max(row["seeds"] for row in by_budget.values())
        times = [row["train_seconds"] for row in by_budget.values() if row["seeds"]]
        time = duration(sum(times) / len(times)) if times else ""
        cells = _across(budgets, by_budget, partial(_score, most_seeds=seeds, metric=metric))
        lines.append([method, *cells, str(seeds), time])
    notes = ["Columns are labels per class. Time is the mean training time of one cell."]
    if "0" in budgets:
        notes.append("At 0*, outputs were matched to classes one to one on the training set.")
    header = ["0*" if budget == "0" else budget for budget in budgets]
    return Table(title, ["method", *header, "seeds", "time"], lines, notes)


def _gains(budgets: list[str], methods: dict[str, dict[str, Row]], metric: Metric) -> Table:
    lines, served = [], dict[str, list[str]]()
    for method, by_budget in methods.items():
        if control := next((row["control"] for row in by_budget.values() if row["control"]), None):
            seeds = max(row["gain_seeds"] for row in by_budget.values())
            cells = _across(budgets, by_budget, partial(_gain, most_seeds=seeds, metric=metric))
            lines.append([method, *cells, str(seeds)])
            served.setdefault(control, []).append(method)
    notes = [
        f"{', '.join(names)}: against {control}, which sees no unlabelled data."
        for control, names in served.items()
    ]
    unit = " (points)" if metric.percent else ""
    title = f"Gain over the control{unit}, paired by seed, mean ± 95% interval"
    return Table(title, ["method", *budgets, "seeds"], lines, notes)


def _across(budgets: list[str], by_budget: dict[str, Row], show: Callable[[Row], str]) -> list[str]:
    return [show(by_budget[budget]) if budget in by_budget else "–" for budget in budgets]


def _score(row: Row, most_seeds: int, metric: Metric) -> str:
    if not row["seeds"]:
        return "failed"
    text = _estimate(row["mean"], row["interval"], "", metric)
    if row["failed"]:
        return f"{text} (n={row['seeds']}, {row['failed']} failed)"
    return text + _count(row["seeds"], most_seeds)


def _gain(row: Row, most_seeds: int, metric: Metric) -> str:
    if not row["gain_seeds"]:
        return "–"
    text = _estimate(row["gain"], row["gain_interval"], "+", metric)
    return text + _count(row["gain_seeds"], most_seeds)


def _estimate(mean: float, interval: float | None, sign: str, metric: Metric) -> str:
    scale, digits = (100, 1) if metric.percent else (1, 2)
    spread = "?" if interval is None else f"{interval * scale:.{digits}f}"
    return f"{mean * scale:{sign}z.{digits}f}±{spread}"


def _count(seeds: int, most_seeds: int) -> str:
    return "" if seeds == most_seeds else f" (n={seeds})"
