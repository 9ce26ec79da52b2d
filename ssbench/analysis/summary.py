"""From one row for each cell to one for each data set, method and budget."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ssbench.analysis.metrics import Metric
from ssbench.analysis.statistics import (
    estimate,
    labels_to_reach,
    paired_estimate,
    standings,
    verdict,
)

SUMMARISED = ["n_labelled", "n_scored", "train_seconds", "validation_labels"]
"""The stored columns that `summarise` needs, besides those that are always read."""

_KEY = ["dataset", "budget", "method"]
_FIGURES = pl.Schema(
    {
        **dict.fromkeys(_KEY, pl.String),
        **{"mean": pl.Float64, "interval": pl.Float64, "seeds": pl.Int64},
        **{"standing": pl.String, "too_few_seeds": pl.Boolean},
        **{"gain": pl.Float64, "gain_interval": pl.Float64, "gain_seeds": pl.Int64},
        "verdict": pl.String,
    }
)
_COLUMNS = [
    *("suite", "dataset", "scored_on", "method", "is_control", "budget", "labels_per_class"),
    *("n_labelled", "n_scored", "metric", "mean", "interval", "seeds", "failed", "train_seconds"),
    *("standing", "too_few_seeds", "chosen_on", "rank", "mean_rank"),
    *("control", "gain", "gain_interval", "gain_seeds", "verdict"),
    *("control_needs_bound", "control_needs", "labels_saved"),
    *("validation_labels", "source", "published"),
]


def summarise(rows: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """One suite's summary, with each data set's best method first."""
    constant = "suite", "scored_on", "is_control", "control", "source", "published"
    summary = rows.group_by(_KEY).agg(
        pl.col(constant).first(),
        pl.col("n_labelled", "n_scored").mean().round().cast(pl.Int64),
        pl.col("train_seconds").mean(),
        pl.col("validation_labels").max(),
        labels_per_class=(pl.col("n_labelled") / pl.col("classes").list.len()).mean(),
        metric=pl.lit(metric.name),
        failed=pl.col("error").count(),
    )
    finished = rows.select(*_KEY, "control", "seed", "value").drop_nulls("value")
    columns = finished.partition_by("dataset", "budget")
    figures = [figure for column in columns for figure in _figures(column, metric)]
    summary = summary.join(
        pl.DataFrame(figures, _FIGURES, orient="row").fill_nan(None), on=_KEY, how="left"
    )
    summary = summary.with_columns(pl.col("seeds", "gain_seeds").fill_null(0))
    for step in (_best_first, _with_ranks, _with_labels_saved):
        summary = step(summary, metric)
    return _with_grid_choices(summary).select(_COLUMNS)


def _figures(column: pl.DataFrame, metric: Metric) -> Iterator[tuple[Any, ...]]:
    """The statistics of one data set at one budget, in the order of `_FIGURES`."""
    control_of = dict(zip(column["method"], column["control"], strict=True))
    place_of = {method: place for place, method in enumerate(control_of)}
    seeds, seed_places = np.unique(column["seed"], return_inverse=True)
    # The extra row stays empty, and stands for a control that has no results.
    table = np.full((len(place_of) + 1, len(seeds)), np.nan)
    table[[place_of[method] for method in column["method"]], seed_places] = column["value"]
    values, controls = table[:-1], table[[place_of.get(name, -1) for name in control_of.values()]]

    mean, interval, count = estimate(values)
    gain, gain_interval, pairs = paired_estimate(metric.sign * (values - controls))
    best = (metric.sign * mean).argmax()
    trails = metric.sign * (mean[best] - mean) > metric.margin
    untested = np.isnan(paired_estimate(values[best] - values)[1])
    where = column["dataset"][0], column["budget"][0]
    for (method, i), standing in zip(
        place_of.items(), standings(metric.sign * values), strict=True
    ):
        too_few = standing == "tied" and bool(trails[i] or untested[i])
        judged = verdict(gain[i], gain_interval[i], metric.margin) if pairs[i] else None
        own, paired = (mean[i], interval[i], count[i]), (gain[i], gain_interval[i], pairs[i])
        yield *where, method, *own, standing, too_few, *paired, judged


def _best_first(summary: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Order methods by their mean distance from the best of each budget that they ran at."""
    merit = pl.col("mean") * metric.sign
    gaps = summary.with_columns(gap=merit.max().over("dataset", "budget") - merit)
    overall = pl.col("gap").mean().over("dataset", "method")
    return gaps.sort("dataset", overall, "method", "n_labelled", "budget", nulls_last=True)


def _with_ranks(summary: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Rank only methods with a result on every data set, so that their mean ranks compare."""
    everywhere = pl.col("mean").count().over("method", "budget") == summary["dataset"].n_unique()
    loss = pl.when(everywhere).then((-metric.sign * pl.col("mean")).round(12))
    ranked = summary.with_columns(rank=loss).with_columns(
        pl.col("rank").rank().over("dataset", "budget").cast(pl.Float64)
    )
    return ranked.with_columns(mean_rank=pl.col("rank").mean().over("method", "budget"))


def _with_labels_saved(summary: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    points = summary.filter(pl.col("labels_per_class") > 0).sort("labels_per_class")
    curves = {
        key: (curve["labels_per_class"].to_numpy(), metric.sign * curve["mean"].to_numpy())
        for key, curve in points.group_by("dataset", "method")
        if curve.height > 1
    }
    needs = [
        labels_to_reach(metric.sign * mean, *curves[dataset, control])
        if mean is not None and (dataset, control) in curves
        else (None, None)
        for dataset, control, mean in summary.select("dataset", "control", "mean").iter_rows()
    ]
    schema = pl.Schema({"control_needs_bound": pl.String, "control_needs": pl.Float64})
    saved = pl.col("control_needs") - pl.col("labels_per_class")
    return summary.hstack(pl.DataFrame(needs, schema, orient="row")).with_columns(
        labels_saved=pl.when(pl.col("control_needs_bound").is_null()).then(saved)
    )


def _with_grid_choices(summary: pl.DataFrame) -> pl.DataFrame:
    """A grid's rows are labelled "NAME setting=value", and by now its best comes first."""
    grid = pl.when(~pl.col("is_control")).then(pl.col("method").str.extract(r"^(.+?) \w+="))
    method, same_grid = pl.col("method"), ["dataset", "source", "grid"]
    chosen = ((method == method.first()) & (method.n_unique() > 1)).over(same_grid)
    scored = pl.col("grid").is_not_null() & pl.col("mean").is_not_null()
    return summary.with_columns(grid=grid).with_columns(
        chosen_on=pl.when(chosen & scored).then("scored_on")
    )
