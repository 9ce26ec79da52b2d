"""Means over seeds, their 95% intervals, and each method's paired gain over its control."""

import polars as pl
from scipy.special import stdtrit

from ssbench.analysis.metrics import Metric
from ssbench.analysis.reading import Source
from ssbench.errors import InputError

_GROUP = ["suite", "dataset", "scored_on", "method", "is_control", "budget"]
_PAIR = ["suite", "dataset", "budget", "seed", "split_hash"]


def summarise(source: Source, metric: Metric) -> pl.DataFrame:
    """One row for each data set, method and budget, with the best method first."""
    rows = source.read(["n_labelled", "split_hash", "train_seconds", metric.name])
    rows = rows.with_columns(value=pl.col(metric.name)).sort("seed")
    _refuse_mixtures(rows)
    controls = rows.select(*_PAIR, control="method", control_value="value")
    paired = rows.join(controls, on=[*_PAIR, "control"], how="left", maintain_order="left")
    gain = pl.col("value") - pl.col("control_value")
    summary = paired.group_by(_GROUP).agg(
        pl.col("n_labelled").mean().round().cast(pl.Int64),
        metric=pl.lit(metric.name),
        mean=pl.col("value").mean(),
        interval=pl.col("value").std(),
        seeds=pl.col("value").count(),
        failed=pl.col("error").count(),
        train_seconds=pl.col("train_seconds").mean(),
        control=pl.col("control").first(),
        gain=gain.mean(),
        gain_interval=gain.std(),
        gain_seeds=gain.count(),
    )
    summary = summary.with_columns(
        interval=half_width(summary["interval"], summary["seeds"]),
        gain_interval=half_width(summary["gain_interval"], summary["gain_seeds"]),
    )
    return _ranked(summary, metric)


def half_width(std: pl.Series, count: pl.Series) -> pl.Series:
    """Half of Student's 95% interval for a mean. It is null for fewer than two values."""
    return std * pl.Series(stdtrit(count.to_numpy().clip(2) - 1.0, 0.975)) / count.sqrt()


def _refuse_mixtures(rows: pl.DataFrame) -> None:
    mixed = (pl.col("configuration").n_unique() > 1) | (pl.col("seed").n_unique() < pl.len())
    for group in rows.group_by(_GROUP).agg(mixed=mixed).filter("mixed").iter_rows(named=True):
        raise InputError(
            f"the results of {group['method']} on {group['dataset']} in {group['suite']} repeat a "
            "seed or differ in more than their seeds; run the suite again to sort them out"
        )


def _ranked(summary: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Order methods by their mean distance from the best of each budget that they ran at."""
    merit = pl.col("mean") * (1 if metric.higher_is_better else -1)
    behind = merit.max().over("dataset", "budget") - merit
    return (
        summary.with_columns(behind=behind)
        .sort(
            "dataset",
            pl.col("behind").mean().over("dataset", "method"),
            "method",
            "n_labelled",
            "budget",
            nulls_last=True,
        )
        .drop("behind")
    )
