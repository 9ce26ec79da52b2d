"""How a CSV or TSV file is laid out. DuckDB tells the separator."""

import csv
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from ssbench import InputError
from ssbench_datasets.table.records import Layout, read_records
from ssbench_datasets.table.sheet import Sheet, column_name, column_names, no_column

_HEAD_CHARACTERS = 1_000_000
_HEAD_LINES = 200
_TOTALS = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """What the user has said about the file. None leaves a choice to the file itself."""

    separator: str | None
    decimal: str | None
    skip_rows: int | None
    encoding: str


def read_delimited(
    path: Path, dialect: Dialect, expected: Sequence[str], is_text: Callable[[str], bool]
) -> Sheet:
    """The header is the first line that names one of the `expected` columns."""
    text = _decoded(path, dialect.encoding)
    skipped = dialect.skip_rows or 0
    head = text[: text.find("\n", _HEAD_CHARACTERS) + 1 or None].split("\n")[skipped:][:_HEAD_LINES]
    if not any(line.strip() for line in head):
        raise InputError(f"{path} has no rows")
    separator = dialect.separator or _sniffed_separator(head, path)
    rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
    header = next((row for row in rows if set(map(column_name, row)) & set(expected)), None)
    if header is None:
        raise InputError(_no_header(path, head, separator, expected))
    header_line = skipped + rows.line_num
    names = column_names(header, f"{path}, line {header_line}")
    decimal = dialect.decimal or _decimal_mark(head[rows.line_num :], separator, path, header_line)

    layout = Layout(header_line, names, list(filter(is_text, names)), separator, decimal)
    frame, lines = read_records(path, text, layout)
    sheet = Sheet(path, frame, lines, "line", decimal)
    _refuse_totals(sheet)
    return sheet


def _decoded(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = before.count(b"\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding} text. Save the file as CSV in UTF-8, or "
            'add a line such as:\n  encoding = "cp1252"  # Excel\'s "CSV"\n'
            '  encoding = "utf-16"  # Excel\'s "Unicode Text"'
        ) from None


def _sniffed_separator(head: Sequence[str], path: Path) -> str:
    # DuckDB sniffs only files, and would take a user's file name as a pattern.
    with TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "head.csv")
        sample.write_text("\n".join(head), "utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, null_padding = true)"
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error:
            raise InputError(
                f"{path}: the first lines do not show what separates the columns. "
                'Add a line such as:\n  separator = ","'
            ) from None


def _no_header(path: Path, head: Sequence[str], separator: str, expected: Sequence[str]) -> str:
    widest = max(csv.reader(head, delimiter=separator), key=len)
    return (
        f"{no_column(path, expected, [name.strip() for name in widest])}\n"
        "If those are not its column names, give it a header, or add a line such as:\n"
        '  separator = ";"\n  skip_rows = 2  # lines above the header'
    )


def _decimal_mark(lines: Sequence[str], separator: str, path: Path, header_line: int) -> str:
    """A comma, if some number can be read in no other way. Any that disagree are refused later."""
    if separator == ",":
        return "."
    marked = [
        (header_line + number, value)
        for number, line in enumerate(lines, 1)
        for value in re.findall(r"(?<![\w.,])\d+[.,]\d+(?![\d.,])", line)
        if re.search(rf"(^|{re.escape(separator)})[\s\"+-]*{re.escape(value)}", line)
    ]
    certain = {
        re.sub(r"\d", "", value)
        for _, value in marked
        if not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", value)
    }
    if marked and not certain and separator == ";":
        line, value = marked[0]
        raise InputError(
            f"{path}, line {line}: {value} could be a fraction or a number of thousands. If it is "
            f"a fraction, add this line; if not, save the file without thousands separators:\n"
            f"  decimal = {json.dumps(value[-4])}"
        )
    return "," if certain == {","} else "."


def _refuse_totals(sheet: Sheet) -> None:
    """Having no label, such a row would join the pool and spoil the scaling."""
    for column in sheet.frame.select(pl.col(pl.String)):
        if _TOTALS.fullmatch(last := column[-1].strip()) and (column == column[-1]).sum() == 1:
            raise InputError(f"{sheet.place(-1)}: {last!r} marks a summary of the rows; remove it")
