from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ssbench.analysis.metrics import METRICS, find_metric
from ssbench.cli.shared import Results


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"
    JSON = "json"


def leaderboard(
    suite: Annotated[
        str | None, typer.Argument(help="A suite's name or file. By default, every suite.")
    ] = None,
    results: Results = Path("results"),
    metric: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(METRICS)}.")
    ] = "accuracy",
    format_name: Annotated[Format, typer.Option("--format", help="The layout.")] = Format.TABLE,
) -> None:
    """Summarise stored results: means, intervals and gains over the controls."""
    import polars as pl

    from ssbench.analysis.formats import render
    from ssbench.analysis.reading import find_sources
    from ssbench.analysis.summary import summarise

    chosen = find_metric(metric)
    sources = find_sources(results, suite)
    if any(source.published for source in sources):
        typer.echo(
            f"No results of your own in {results}: these are the published ones.\n", err=True
        )
    summary = pl.concat(summarise(source, chosen) for source in sources)
    typer.echo(render(summary, chosen, format_name))
