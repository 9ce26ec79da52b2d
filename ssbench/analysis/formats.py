"""Writes a leaderboard as text. Users' names stay plain text in every format."""

import json
import re
import textwrap
from collections.abc import Callable

import polars as pl
from tabulate import tabulate

from ssbench.analysis.metrics import Metric
from ssbench.analysis.tables import Table, leaderboard_tables

_WIDTH = 80
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # Special just after a row's \\.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "–": "--",
}


def render(summary: pl.DataFrame, metric: Metric, format_name: str) -> str:
    if format_name == "json":
        return json.dumps(summary.to_dicts(), indent=2, ensure_ascii=False)
    if format_name == "csv":
        return inert_csv(summary).rstrip("\n")
    layout = {"table": _terminal, "markdown": _markdown, "latex": _latex}[format_name]
    return "\n\n".join(map(layout, leaderboard_tables(summary, metric)))


def inert_csv(frame: pl.DataFrame) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return frame.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'$1")).write_csv()


def _terminal(table: Table) -> str:
    # The header goes in as a row, because tabulate would pad it and widen the table.
    header, *rows = _tabulate(table, str, "plain", header_as_row=True).splitlines()
    notes = [textwrap.fill(note, _WIDTH, break_on_hyphens=False) for note in table.notes]
    title = textwrap.fill(table.title, _WIDTH, break_on_hyphens=False)
    return "\n".join([title, header, "-" * len(header), *rows, *notes])


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)

    body = _tabulate(table, escape, "pipe")
    return "\n\n".join([f"**{escape(table.title)}**", body, *map(escape, table.notes)])


def _latex(table: Table) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    caption = escape(" ".join([f"{table.title}.", *table.notes]))
    body = _tabulate(table, escape, "latex_raw")
    return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{body}\n\\end{{table}}"


def _tabulate(
    table: Table, escape: Callable[[str], str], style: str, header_as_row: bool = False
) -> str:
    return tabulate(
        [[escape(cell) for cell in row] for row in (table.header, *table.rows)],
        headers=() if header_as_row else "firstrow",
        tablefmt=style,
        colalign=["left", *["right"] * (len(table.header) - 1)],
        disable_numparse=True,
    )
