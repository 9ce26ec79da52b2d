"""Packs finished suites into results/published, one file each.

Usage: python scripts/publish.py COMMIT results/SUITE...
"""

import sys
from pathlib import Path

import polars as pl

from ssbench.locations import PUBLISHED_RESULTS, atomic
from ssbench.results.layout import SuiteFolder, parquet_files


def publish(folder: Path, commit: str) -> None:
    if parquet_files(SuiteFolder(folder).failures):
        sys.exit(f"{folder} has failed cells")
    rows = pl.read_parquet(parquet_files(folder)).sort("dataset", "method", "n_labelled", "seed")
    rows = rows.with_columns(model=pl.lit(None, pl.String), commit=pl.lit(commit))
    with atomic(PUBLISHED_RESULTS / f"{folder.name}.parquet") as scratch:
        rows.write_parquet(scratch, compression_level=19, statistics=False)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for argument in sys.argv[2:]:
        publish(Path(argument), commit=sys.argv[1])
