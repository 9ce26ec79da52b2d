"""Reads a leaderboard's rows, and refuses those that cannot be averaged or paired."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from ssbench.analysis.sources import Board, Source
from ssbench.errors import InputError
from ssbench.results.layout import check_format
from ssbench.wording import path_text

CONTROL_CHARACTERS = r"[\p{Cc}\p{Zl}\p{Zp}]"

_ALWAYS = {
    *("dataset", "method", "is_control", "control", "budget", "seed"),
    *("scored_on", "configuration", "split_hash", "classes", "format_version"),
}
_CURVE = pl.Struct({"name": pl.String, "steps": pl.List(pl.Int64), "values": pl.List(pl.Float32)})
# A failed cell's file lacks these columns, and the metrics.
_MEASURED: dict[str, pl.DataType] = {
    **dict.fromkeys(["split_hash", "model", "hardware", "versions"], pl.String()),
    **dict.fromkeys(["n_labelled", "n_scored", "threads"], pl.Int64()),
    "classes": pl.List(pl.String),
    "confusion": pl.List(pl.List(pl.Int64)),
    "curves": pl.List(_CURVE),
}
_FILES_AT_ONCE = 256
_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read_rows(board: Board, columns: Sequence[str], metric: str) -> pl.DataFrame:
    """One row for each cell, with the metric as `value`. A failed cell has an `error` instead.

    Methods from every source but the first have the source's name after their own.
    """
    wanted = _ALWAYS | set(columns)
    if len(board.sources) > 1:
        wanted |= {"data_hash", "protocol"}
    rows, *others = (_rows_of(source, wanted, metric) for source in board.sources)
    names = [source.place.name for source in board.sources[1:]]
    for source, other in zip(board.sources[1:], others, strict=True):
        tag = source.place.name if names.count(source.place.name) == 1 else str(source.place)
        other = _on_the_same_data(rows, other, source.place)
        rows = pl.concat([rows, other.with_columns(pl.col("method", "control") + f" [{tag}]")])
    names_of_rows = pl.col("suite", "dataset", "method", "control", "budget")
    rows = rows.with_columns(suite=pl.lit(board.suite)).with_columns(
        names_of_rows.str.replace_all(CONTROL_CHARACTERS, "�")
    )
    _refuse_mixtures(rows)
    _refuse_different_splits(rows)
    return rows.sort("seed", "dataset", "method", "budget")


def _rows_of(source: Source, wanted: set[str], metric: str) -> pl.DataFrame:
    measured = {name: kind for name, kind in _MEASURED.items() if name in wanted}
    measured |= dict.fromkeys({metric, *wanted & {"train_seconds"}}, pl.Float64())
    of_results = wanted | {metric} | ({"commit"} if source.published else set())
    of_failures = wanted - set(measured) | {"error"}
    parts = [_read(batch, of_failures) for batch in _batches(source.failures)]
    parts += _results(source.results, of_results)
    blank = pl.DataFrame(schema={**measured, "commit": pl.String, "error": pl.String})
    rows = pl.concat([blank, *parts], how="diagonal").with_columns(
        value=pl.col(metric),
        source=pl.lit(path_text(source.place)),
        published=source.published,
        folder=pl.lit(path_text(source.folder) if source.folder else None, pl.String),
    )
    return rows.select(sorted(rows.columns))


def _results(paths: list[Path], columns: set[str]) -> Iterator[pl.DataFrame]:
    """A list is slow to decode, so classes are read only where a data set first appears."""
    classes = pl.DataFrame(schema={"dataset": pl.String, "classes": _MEASURED["classes"]})
    for batch in _batches(paths):
        rows = _read(batch, columns - {"classes"})
        if not set(rows["dataset"]) <= set(classes["dataset"]):
            found = _read(batch, {*classes.columns, "format_version"}).select(classes.columns)
            classes = pl.concat([classes, found]).unique("dataset")
        yield rows.join(classes, on="dataset")


def _batches(paths: list[Path]) -> list[list[Path]]:
    return [paths[start : start + _FILES_AT_ONCE] for start in range(0, len(paths), _FILES_AT_ONCE)]


def _read(paths: list[Path], wanted: set[str]) -> pl.DataFrame:
    columns = sorted(wanted)
    try:
        # polars takes a third of the time over small files that are already in memory.
        contents = [path.read_bytes() for path in paths]
        rows = pl.scan_parquet(contents, parallel="none").select(columns).collect().rechunk()
    except _UNREADABLE:
        rows = pl.DataFrame()
    if rows.height < len(paths):
        rows = pl.concat([_read_one(path, columns) for path in paths], how="vertical_relaxed")
    check_format(rows["format_version"].sort()[-1], paths[0].parent)
    return rows


def _read_one(path: Path, columns: list[str]) -> pl.DataFrame:
    """Slower than reading all files at once, but it can name the one at fault."""
    try:
        rows = pl.read_parquet(path.read_bytes())
        check_format(rows["format_version"][0], path)
        return rows.select(columns)
    except (*_UNREADABLE, IndexError):
        raise InputError(
            f"{path} is damaged or is not a result; run the suite again to replace it"
        ) from None


def _on_the_same_data(rows: pl.DataFrame, other: pl.DataFrame, place: Path) -> pl.DataFrame:
    shared = other.join(rows, on="dataset", how="semi")
    if shared.is_empty():
        theirs = ", ".join(map(repr, other["dataset"].unique().sort()))
        raise InputError(f"{place} shares no data set with the first folder; it has {theirs}")
    same = shared.join(rows, on=["dataset", "data_hash", "protocol", "scored_on"], how="semi")
    for dataset in sorted(set(shared["dataset"]) - set(same["dataset"])):
        raise InputError(
            f"the results on {dataset!r} in {place} come from other data or another protocol than "
            "those in the first folder, so they cannot be paired; show each folder by itself"
        )
    return shared


def _refuse_mixtures(rows: pl.DataFrame) -> None:
    mixed = (pl.col("configuration").n_unique() > 1) | (pl.col("seed").n_unique() < pl.len())
    groups = rows.group_by("suite", "dataset", "method", "budget").agg(mixed=mixed)
    for suite, dataset, method, *_ in groups.filter("mixed").iter_rows():
        raise InputError(
            f"the results of {method} on {dataset} in {suite} repeat a seed or differ in more "
            "than their seeds; run the suite again to sort them out"
        )


def _refuse_different_splits(rows: pl.DataFrame) -> None:
    groups = rows.drop_nulls("split_hash").group_by("dataset", "budget", "seed")
    splits = groups.agg(pl.col("source").unique(), differ=pl.col("split_hash").n_unique() > 1)
    for dataset, budget, seed, places, _ in splits.filter("differ").iter_rows():
        raise InputError(
            f"the results on {dataset} in {' and '.join(sorted(places))} were given different "
            f"labels at a budget of {budget} and seed {seed}, so they cannot be paired"
        )
