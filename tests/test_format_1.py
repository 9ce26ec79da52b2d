"""Every release must open what format 1 stored. The files in format_1/ are never made again."""

import io
import shutil
from pathlib import Path

import polars as pl
import pytest

import ssbench
from ssbench.results.row_files import read_row

STORED = Path(__file__).parent / "format_1"
ROWS = sorted(STORED.glob("birds/*.parquet"))


def test_its_rows_are_intact_and_keep_their_columns():
    rows = [read_row(path) for path in ROWS]
    assert [row["format_version"] for row in rows] == [1] * 4
    assert all(row["classes"] == ["crow", "wren"] and row["curves"] for row in rows)


def test_its_leaderboard_is_the_mean_of_its_rows():
    board = ssbench.leaderboard("birds", results=STORED, metric="log_loss").sort("method")
    expected = pl.read_parquet(ROWS).group_by("method").agg(pl.col("log_loss").mean())
    assert board["mean"].to_list() == pytest.approx(expected.sort("method")["log_loss"].to_list())
    assert board["gain_seeds"].to_list() == [2, 0]


def test_its_model_predicts_as_it_did(cli):
    shutil.copy(STORED / "birds.csv", ".")
    [model] = STORED.glob("birds/models/*pseudo-label*seed0*")
    now = pl.read_csv(io.StringIO(cli("predict", model, "birds.csv").stdout))
    then = pl.read_csv(STORED / "predictions.csv")
    assert now.select(then.columns).rows() == [pytest.approx(row, abs=1e-4) for row in then.rows()]
