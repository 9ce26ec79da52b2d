"""How a CSV or TSV file is laid out. DuckDB tells the separator."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from ssbench import InputError
from ssbench_datasets.table.decimals import Lines, cells_of, decimal_mark
from ssbench_datasets.table.records import Layout, read_records
from ssbench_datasets.table.sheet import Sheet, column_name, column_names, no_column

_HEAD_CHARACTERS = 1_000_000
_HEAD_LINES = 200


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
    body = list(enumerate(head[rows.line_num :], header_line + 1))
    if dialect.skip_rows is None:
        _refuse_title(path, header, header_line, body, separator, expected)
    names = column_names(header, f"{path}, line {header_line}")
    decimal = dialect.decimal or decimal_mark(path, text, body, separator, len(names))

    layout = Layout(header_line, names, list(filter(is_text, names)), separator, decimal)
    frame, lines = read_records(path, text, layout)
    return Sheet(path, frame, lines, "line", decimal)


def _decoded(path: Path, encoding: str) -> str:
    try:
        text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = before.count(b"\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding} text. Save the file as CSV in UTF-8, or "
            'add a line such as:\n  encoding = "cp1252"  # Excel\'s "CSV"\n'
            '  encoding = "utf-16"  # Excel\'s "Unicode Text"'
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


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


def _refuse_title(
    path: Path, first: Sequence[str], at: int, body: Lines, separator: str, expected: Sequence[str]
) -> None:
    """A title may name a column too. So may a class, but in many rows, or beside numbers."""
    wanted, title = set(expected), [name for name in map(column_name, first) if name]
    rivals = [
        (number, cells)
        for number, line in body
        if wanted.intersection(cells := list(filter(None, cells_of(line.lower(), separator))))
    ]
    if len(rivals) != 1:
        return
    [(number, cells)] = rivals
    has_numbers = any(cell[0].isdigit() for cell in cells)
    if cells != title and len(cells) >= len(title) and (len(title) == 1 or not has_numbers):
        raise InputError(
            f"{path}: line {at} and line {number} could each be the header. Add one of these "
            f"lines:\n  skip_rows = {number - 1}  # it is line {number}\n"
            f"  skip_rows = {at - 1}  # it is line {at}"
        )
