import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import ssbench
from ssbench import InputError

SUITE = """
labels_per_class = [2, "all"]
seeds = 2
[datasets.blobs]
[methods.{method}]
"""
SCRIPT = """
import ssbench
print("started")
rows = ssbench.run("trial.toml", jobs=1, device="cpu", seeds=1, plugins={plugin!r}, quiet=True)
print(rows.select("method", "budget", "seed").rows())
"""
PLUGIN = """
import ssbench, toy_plugins

class Edited(toy_plugins.NearestMean):
    name = "edited"
    {body}

@ssbench.hookimpl
def ssbench_methods():
    return [Edited]
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_script_needs_no_main_guard(write_suite):
    write_suite(SUITE.format(method="nearest-mean"))
    plugin = os.fspath(Path(__file__).with_name("toy_plugins.py"))
    Path("script.py").write_text(SCRIPT.format(plugin=plugin))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [
        "started",
        "[('nearest-mean', '2', 0), ('nearest-mean', 'all', 0)]",
    ]


def test_failed_cells_keep_their_rows_and_cause_a_warning(toys, write_suite):
    suite = write_suite(SUITE.format(method="nearest-mean") + 'fault = "raise"')
    with pytest.warns(RuntimeWarning, match="2 of 4 cells failed"):
        rows = ssbench.run(suite, jobs=1, device="cpu", results="out", methods="nearest-mean")
    assert rows["seed"].to_list() == [0, 1, 0, 1]
    failed, finished = rows.partition_by("seed")
    assert failed["error"].str.contains("a deliberate fault").all(ignore_nulls=False)
    assert failed["accuracy"].is_null().all()
    assert failed["labels_per_class"].to_list() == [2, None]
    assert finished["error"].is_null().all()
    assert finished.drop("error").equals(pl.read_parquet("out/trial/*.parquet").sort("budget"))


def test_a_plugin_file_that_is_edited_between_calls_is_read_again(toys, write_suite, capsys):
    suite, file = write_suite(SUITE.format(method="edited")), Path("edited_plugin.py")

    def plan():
        assert ssbench.run(suite, device="cpu", plugins=file, dry_run=True).is_empty()
        return capsys.readouterr().out

    try:
        file.write_text(PLUGIN.format(body=""))
        assert ssbench.run(suite, jobs=1, device="cpu", plugins=file)["error"].count() == 0
        assert "0 to train on cpu, 4 cached" in plan()
        file.write_text(PLUGIN.format(body="def fit(self, task): ..."))
        assert "4 to train on cpu, 0 cached" in plan()
        file.write_text(PLUGIN.format(body="pull: float = 0.5"))
        assert "edited control" in plan()
    finally:
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": 0}, "jobs should be"),
        ({"threads": 1.5}, "threads should be"),
        ({"time_limit": -1}, "time_limit should be"),
        ({"seeds": 0}, "seeds"),
        ({"methods": "nearest"}, "did you mean 'nearest-mean'"),
        ({"plugins": "script.py"}, "the running script"),
    ],
)
def test_bad_options_are_refused(toys, write_suite, monkeypatch, options, message):
    monkeypatch.setattr(sys.modules["__main__"], "__file__", "script.py", raising=False)
    with pytest.raises(InputError, match=message):
        ssbench.run(write_suite(SUITE.format(method="nearest-mean")), **options)
    assert not Path("results").exists()


def test_the_data_folder_comes_from_the_environment(toys, write_suite, monkeypatch):
    monkeypatch.setenv("SSBENCH_DATA", "nowhere")
    with pytest.raises(InputError, match="the data folder nowhere does not exist"):
        ssbench.run(write_suite(SUITE.format(method="nearest-mean")))


def test_a_tilde_stands_for_the_home_folder(toys, write_suite, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    suite = write_suite(SUITE.format(method="nearest-mean"))
    assert len(ssbench.run(suite, results="~/out", jobs=1, quiet=True)) == 4
    assert len(list(tmp_path.glob("home/out/trial/*.parquet"))) == 4
    assert ssbench.leaderboard(results="~/out")["seeds"].to_list() == [2, 2]
