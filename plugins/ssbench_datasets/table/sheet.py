"""A table as it was read, which knows where in its file each row lies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ssbench import Array, InputError
from ssbench_datasets.own.limits import check_values
from ssbench_datasets.own.part import as_names, listed
from ssbench_datasets.own.rows import MISSING

UNNAMED = "unnamed: "


@dataclass(frozen=True)
class Sheet:
    path: Path
    frame: pl.DataFrame
    """Its columns are named by `column_names`."""
    positions: Array
    unit: Literal["line", "row"]
    decimal: str = "."

    def __post_init__(self) -> None:
        if self.frame.is_empty():
            raise InputError(f"{self.path} has no rows")

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.positions[row]}"

    def require(self, names: Sequence[str]) -> None:
        present = set(self.frame.columns)
        if absent := [name for name in names if name not in present]:
            raise InputError(no_column(self.path, absent, self.frame.columns))

    def names(self, name: str) -> pl.Series:
        """A column as labels, groups or categories."""
        return as_names(self._plain(name))

    def figures(self, name: str) -> pl.Series:
        """A column as text that should spell numbers, with null for those that are missing."""
        text = self._plain(name).cast(pl.String).str.strip_chars()
        return text.set(text.str.to_lowercase().is_in(["", *MISSING]).fill_null(False), None)

    def _plain(self, name: str) -> pl.Series:
        if not is_plain(column := self.frame[name]):
            raise InputError(
                f"{self.path}: column {name!r} holds {column.dtype}, not one value in each row"
            )
        return column


def is_plain(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration))


def column_name(written: str) -> str:
    """Letter case and stray spaces do not tell columns apart."""
    return " ".join(written.split()).lower()


def column_names(header: Sequence[str], place: str) -> list[str]:
    names = [column_name(name) or f"{UNNAMED}{number}" for number, name in enumerate(header)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{place}: more than one column is called {listed(twice)}")
    if patterns := [name for name in names if name.startswith("^") and name.endswith("$")]:
        # polars would take it for a regular expression.
        raise InputError(f"{place}: rename {listed(patterns)}; a name cannot have the form ^…$")
    return names


def no_column(path: Path, absent: Sequence[str], present: Sequence[str]) -> str:
    return f"{path} has no column {listed(absent)}; its columns are {listed(present, most=40)}"


def read_parquet(path: Path) -> Sheet:
    try:
        with pq.ParquetFile(path) as file:
            check_values(file.metadata.num_rows * file.metadata.num_columns, path)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or is not a Parquet file: {error}") from None
    names = column_names(table.column_names, str(path))
    frame = pl.DataFrame(pa.table(list(map(_known_to_polars, table.columns)), names))
    return Sheet(path, frame, pl.int_range(frame.height, eager=True).to_numpy(), "row")


def _known_to_polars(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals become text, which keeps every digit of a label and still reads as numbers."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return column.cast(pa.timestamp(column.type.unit, "UTC"))
    return column.cast(pa.string()) if pa.types.is_decimal(column.type) else column
