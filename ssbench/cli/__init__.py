"""The command line. A command imports its work when called, so that `--help` is instant."""

import typer

from ssbench.cli.leaderboard import leaderboard
from ssbench.cli.listing import list_plugins
from ssbench.cli.run import run
from ssbench.cli.shared import with_exit_statuses

app = typer.Typer(
    help="Benchmark semi-supervised methods fairly: same labels, several seeds, and a control.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(with_exit_statuses(run))
app.command("leaderboard")(with_exit_statuses(leaderboard))
app.command("list")(with_exit_statuses(list_plugins))
