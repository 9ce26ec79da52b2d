"""The docs' commands exist, their suites load, and their figures are the published ones."""

import re
import shlex
import tomllib
from functools import cache
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from ssbench.cli import app
from ssbench.contracts.registry import Registry
from ssbench.planning.suite import load_suite

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
FIGURE = re.compile(r"[-+]?\d+\.\d±\d+\.\d")
LEADERBOARD = re.compile(r"`ssbench (leaderboard \w[^`]*)`")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


@cache
def published(command):
    words = shlex.split(command.removesuffix(" --results published"))
    result = CliRunner().invoke(app, [*words, "--results", "published"])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/reproductions.md"])
def test_every_figure_is_in_the_leaderboard_named_beside_it(page):
    checked, commands = 0, []
    for passage in re.split(r"\n\n|\n(?=\|)", PAGES[ROOT / page]):
        commands = LEADERBOARD.findall(passage) or commands
        for figure in FIGURE.findall(passage):
            assert figure in FIGURE.findall(published(commands[0])), (figure, commands)
            checked += 1
    assert checked > 15


@pytest.mark.parametrize("page", ["README.md", "docs/leaderboard.md"])
def test_a_quoted_leaderboard_is_todays_output(page):
    [quoted] = re.findall(r"^asl_labels, .*?(?=^```)", PAGES[ROOT / page], re.MULTILINE | re.DOTALL)
    assert published("leaderboard asl_labels").startswith(quoted)


@each_page
def test_every_command_and_option_exists(page):
    commands = typer.main.get_command(app).commands
    pattern = r"(?:^|^\$ |`|\.venv/bin/)ssbench ([a-z][a-z-]+)([^`#\n]*)"
    code = "\n".join(re.findall(r"^```.*?^```|`[^`]+`", PAGES[page], re.MULTILINE | re.DOTALL))
    for name, rest in re.findall(pattern, code, re.MULTILINE):
        assert name in commands
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", rest)) <= options, (name, rest)


@each_page
def test_every_link_within_the_project_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", ["suites.md", "own-data.md", "tuning.md"])
def test_every_whole_suite_loads(page, write_suite):
    blocks = re.findall(
        r"^```toml\n(.*?)^```", PAGES[ROOT / "docs" / page], re.MULTILINE | re.DOTALL
    )
    whole = [block for block in blocks if {"datasets", "methods"} <= set(tomllib.loads(block))]
    assert whole
    for block in whole:
        assert load_suite(write_suite(block), Registry.installed()).methods
