"""The rows of delimited text, read strictly by Arrow, and the line on which each starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from ssbench import Array, InputError

_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Layout:
    header_line: int
    names: Sequence[str]
    text_columns: Sequence[str]
    """These stay as written. The others are numbers if all of their values are."""
    separator: str
    decimal: str


def read_records(path: Path, text: str, layout: Layout) -> tuple[pl.DataFrame, Array]:
    """Blank rows are left out."""
    content = text.encode() + b"\n"
    try:
        frame, skipped = _parsed(content, layout), list[int]()
    except pa.ArrowInvalid:
        frame, skipped = _parsed_around_uneven_rows(path, content, layout)
    records = np.arange(frame.height + len(skipped))
    lines = layout.header_line + 1 + np.delete(records, skipped)
    texts = frame.select(pl.col(pl.String)).get_columns() if '"' in text else []
    for column in texts:
        breaks = column.str.count_matches("\n", literal=True).to_numpy()
        lines += (breaks.cumsum() - breaks).astype(np.int64)
    # The line break added above ends up inside the last value only if its quote is still open.
    if frame.height and str(frame[-1, -1]).endswith("\n") and not text.rstrip().endswith('"'):
        raise InputError(f"{path}, line {lines[-1]}: a quotation mark is never closed")
    for column in texts:
        _refuse_swallowed_rows(path, column, lines, layout)
    filled = frame.select(
        pl.any_horizontal(
            pl.col(pl.String).str.strip_chars() != "", pl.exclude(pl.String).is_not_null()
        )
    ).to_series()
    return frame.filter(filled), lines[filled.to_numpy()]


def _refuse_swallowed_rows(path: Path, column: pl.Series, lines: Array, layout: Layout) -> None:
    """A stray quotation mark that a later one closes makes one value of the rows between."""
    spanning = column.str.contains("\n", literal=True).arg_true()
    before, separator = layout.names.index(column.name), layout.separator
    after = len(layout.names) - 1 - before
    suspects = []
    for row, value in zip(spanning, column.gather(spanning), strict=True):
        written = (separator * before + value + separator * after).split("\n")
        full = [line.count(separator) == before + after for line in written if line.strip()]
        if 2 * sum(full) > len(full) and full[0] and full[-1]:
            suspects.append((row, len(written)))
    for row, length in suspects:
        # Among many notes of several lines, a short one can have the right commas by chance.
        if length > 5 or 2 * len(suspects) > len(spanning):
            raise InputError(
                f"{path}, line {lines[row]}: a quotation mark in column {column.name!r} is not "
                f"closed until line {lines[row] + length - 1}, which makes one value of these "
                "rows. Remove the stray marks; if it is one value, save the table as Parquet."
            )


def _parsed(
    content: bytes, layout: Layout, on_uneven: Callable[[csv.InvalidRow], str] | None = None
) -> pl.DataFrame:
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            # Arrow numbers the rows only when it reads them in one thread.
            use_threads=on_uneven is None,
            block_size=_BLOCK_BYTES,
            skip_rows=layout.header_line,
            column_names=layout.names,
        ),
        csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(layout.text_columns, pa.string()),
            null_values=["", "NA"],
            true_values=[],
            false_values=[],
            decimal_point=layout.decimal,
        ),
    )
    return cast(pl.DataFrame, pl.from_arrow(table, rechunk=False))


def _parsed_around_uneven_rows(
    path: Path, content: bytes, layout: Layout
) -> tuple[pl.DataFrame, list[int]]:
    """A row of another width than the header is skipped if it is blank, and otherwise refused."""
    uneven: list[csv.InvalidRow] = []

    def skip_if_blank(row: csv.InvalidRow) -> str:
        uneven.append(row)
        return "error" if row.text.replace(layout.separator, "").strip() else "skip"

    try:
        frame = _parsed(content, layout, skip_if_blank)
    except pa.ArrowInvalid as error:
        if not uneven:
            raise InputError(f"cannot read {path}: {error}") from None
        row = uneven[-1]
        raise InputError(
            f"{path}, line {row.number}: the header on line {layout.header_line} has "
            f"{row.expected_columns} columns, but this has {row.actual_columns}: {row.text[:60]!r}"
        ) from None
    return frame, [row.number - layout.header_line - 1 for row in uneven]
