"""Reads stored rows: the user's own or, failing those, the published ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ssbench.errors import InputError, unknown
from ssbench.locations import PUBLISHED_RESULTS
from ssbench.results.layout import PUBLISHED, SuiteFolder, check_format, parquet_files

IDENTITY = ["suite", "dataset", "method", "is_control", "control", "budget", "seed", "scored_on"]


@dataclass(frozen=True)
class Source:
    """The files of one suite."""

    results: list[Path]
    failures: list[Path]
    published: bool = False

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        """One row for each cell. That of a failed cell has an `error` and no measurements."""
        parts = [
            _read(paths, list(dict.fromkeys([*IDENTITY, "configuration", *wanted])))
            for paths, wanted in ((self.results, columns), (self.failures, ["error"]))
            if paths
        ]
        rows = pl.concat(parts, how="diagonal")
        absent = [name for name in (*columns, "error") if name not in rows.columns]
        return rows.with_columns(
            pl.lit(None, pl.String if name in ("error", "split_hash") else pl.Float64).alias(name)
            for name in absent
        )


def find_sources(results: Path, suite: str | None) -> list[Source]:
    """The named suite, or every suite. `suite` may be the path of its file."""
    own = {
        folder.name: source
        for folder in sorted(results.glob("*/"))
        if folder.name != PUBLISHED and (source := _own(SuiteFolder(folder)))
    }
    published = {
        path.stem: Source([path], [], published=True) for path in parquet_files(PUBLISHED_RESULTS)
    }
    if suite is None:
        if not (own or published):
            raise InputError(f"no results in {results}; try `ssbench run quickstart`")
        return list((own or published).values())
    known = published | own
    name = suite if suite in known else Path(suite).stem
    if name not in known:
        raise InputError(f"no results in {results}: {unknown('suite', name, known)}")
    return [known[name]]


def _own(folder: SuiteFolder) -> Source | None:
    source = Source(parquet_files(folder.path), parquet_files(folder.failures))
    return source if source.results or source.failures else None


def _read(paths: list[Path], columns: list[str]) -> pl.DataFrame:
    try:
        rows = pl.scan_parquet(paths, glob=False).select(*columns, "format_version").collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        rows = pl.concat(_read_one(path, columns) for path in paths)
    check_format(rows["format_version"].sort()[-1], paths[0].parent)
    return rows.drop("format_version")


def _read_one(path: Path, columns: list[str]) -> pl.DataFrame:
    """Slower than reading all files at once, but it can name the one at fault."""
    try:
        rows = pl.read_parquet(path, glob=False)
        check_format(rows["format_version"][0], path)
        return rows.select(*columns, "format_version")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(
            f"{path} is damaged or is not a result; run the suite again to replace it"
        ) from None
