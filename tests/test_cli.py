import subprocess
import sys
from io import StringIO

import pytest
from rich.console import Console

from ssbench.running.progress import Display, Tally
from support import cell_for
from toy_plugins import Linear, NearestMean


def test_list_shows_everything_with_its_origin(cli, toys):
    lines = [line.split()[:2] for line in cli("list").stdout.splitlines()]
    for name in ("ladder", "sign-mnist", "small-cnn", "asl_labels"):
        assert [name, "ssbench"] in lines
    assert ["nearest-mean", "toy_plugins-dist"] in lines


def test_list_of_a_name_shows_settings_defaults_and_meanings(cli, toys):
    assert "pull = 0.0\n    Weight of the pool's rows." in cli("list", "nearest-mean").stdout
    assert "augmentation.shift = 0.125\n    The farthest" in cli("list", "fixmatch").stdout
    assert "[datasets.sign-mnist]" in cli("list", "asl_labels").stdout
    assert "did you mean 'ladder'" in cli("list", "laddr").stderr


@pytest.mark.parametrize("words", [["--help"], ["leaderboard", "asl_labels"]])
def test_quick_commands_need_no_slow_import(words, tmp_path):
    slow = ["torch", "sklearn", "scipy.stats", "matplotlib"]
    forbid = f"import sys; sys.modules.update(dict.fromkeys({slow}))"
    script = f"{forbid}; from ssbench.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"ladder" in done.stdout or b"Usage" in done.stdout


def test_progress_weighs_each_method_by_its_cost():
    slow, quick = ([cell_for(m, seed=seed) for seed in range(2)] for m in (Linear(), NearestMean()))
    tally = Tally(slow + quick)
    tally.end(slow[0], seconds=9)
    tally.end(quick[0], seconds=1)
    tally.advance(slow[1], 0.5)
    assert (tally.count, tally.share_done) == ("2/4", (9 + 1 + 4.5) / 20)


def test_a_terminal_gets_a_bar_with_the_time_left():
    screen, cells = StringIO(), [cell_for(Linear(), seed=seed) for seed in range(2)]
    display = Display(quiet=False)
    display._console = Console(file=screen, force_terminal=True, force_interactive=True, width=80)
    with display.following(cells):
        display.ended(cells[0], "accuracy 90%", 1.0)
    assert "1/2 cells, about" in screen.getvalue()
    assert "accuracy" not in screen.getvalue()


def test_piped_output_is_utf_8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    printed = subprocess.check_output([sys.executable, "-m", "ssbench", "list", "ladder"])
    assert "Γ".encode() in printed
