import csv
import io
import json

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from made_up_results import cells, store

HOSTILE = r"=cmd|<b>$x_1$</b> & [red]*50%* \input{f}"


@pytest.fixture
def written(cli, tmp_path):
    def write(format_name, name=HOSTILE):
        rows = cells(name, {10: [70, 74, 72]}, control="b") + cells("b", {10: [60, 63, 63]})
        store(tmp_path / "results", rows)
        return cli("leaderboard", "trial", "--format", format_name).stdout

    return write


def test_json_has_names_as_they_are_and_fractions(written):
    best, control = json.loads(written("json"))
    assert (best["method"], best["seeds"], best["verdict"]) == (HOSTILE, 3, "real")
    assert best["mean"] == pytest.approx(0.72)
    assert control["gain"] is None


def test_csv_cannot_start_a_formula(written):
    best, control = csv.DictReader(io.StringIO(written("csv")))
    assert (best["method"], control["method"]) == (f"'{HOSTILE}", "b")
    assert float(best["gain"]) == pytest.approx(0.1)


def test_markdown_renders_names_as_text_and_the_best_in_bold(written):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(written("markdown"))
    assert r">=cmd|&lt;b&gt;$x_1$&lt;/b&gt; &amp; [red]*50%* \input{f}</td>" in html
    assert "<strong>72.0±5.0</strong>*</td>" in html
    assert ">+10.0±2.5 (real)</td>" in html


def test_latex_escapes_every_special_character(written):
    latex = written("latex")
    assert (
        r"=cmd\textbar{}\textless{}b\textgreater{}\$x\_1\$\textless{}/b\textgreater{} \& "
        r"{[}red{]}{*}50\%{*} \textbackslash{}input\{f\}"
    ) in latex
    assert r"\textbf{72.0$\pm$5.0}" in latex
    assert latex.isascii()


def test_a_terminal_gets_no_markup_and_no_control_codes(written):
    table = written("table", "[red]a\x07\x1b[2J\n")
    assert "[red]a��[2J�  72.0±5.0*" in table


def test_wide_characters_keep_the_columns_straight(written):
    first, second = written("table", "梯子网络").splitlines()[3:5]
    assert cell_len(first.partition("±")[0]) == cell_len(second.partition("±")[0])
