"""The first load of a data set, from its files to the cache."""

import numpy as np
import polars as pl
import pytest

from ssbench.contracts.registry import Registry
from ssbench.data.folder import DataFolder
from ssbench.data.prepared import prepare
from ssbench_datasets.table import Table

# Each data set, and the folder of real data that it reads.
BUILT_IN = {
    "digits": None,
    "affine-mnist": "mnist",
    **{name: name for name in ("sign-mnist", "mnist", "fashion-mnist", "cifar10", "cowriter")},
    **{name: name for name in ("pendigits", "peterson-barney", "mfeat")},
}
SHAPES = {"tall": (670_000, 20), "wide": (6_700, 2_000)}


@pytest.fixture
def time_first_load(benchmark, report, tmp_path_factory, monkeypatch):
    def empty_cache():
        monkeypatch.setenv("SSBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))

    def timed(label, dataset, folder=None, rounds=1):
        benchmark.pedantic(
            lambda: prepare(dataset, DataFolder(folder), 0), setup=empty_cache, rounds=rounds
        )
        report(f"first load of {label}: {benchmark.stats['median']:.2f} s")

    return timed


def write_table(path, rows, columns, seed):
    random = np.random.default_rng(seed)
    labels = pl.Series("label", ["cat", "dog", "emu", None]).gather(random.integers(0, 4, rows))
    frame = pl.DataFrame(random.standard_normal((rows, columns), np.float32), orient="row")
    frame.with_columns(labels).write_csv(path, float_precision=4)
    return path


@pytest.fixture(scope="module", params=SHAPES)
def tables(request, tmp_path_factory):
    folder, (rows, columns) = tmp_path_factory.mktemp("tables"), SHAPES[request.param]
    train = write_table(folder / "train.csv", rows, columns, seed=0)
    return request.param, train, write_table(folder / "test.csv", 100, columns, seed=1)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_data_set(time_first_load, real_data, name):
    folder = BUILT_IN[name] and real_data(BUILT_IN[name])
    time_first_load(name, Registry.installed().find("data set", name)(), folder)


@pytest.mark.parametrize("test_file", [True, False], ids=["test_path", "held out"])
def test_a_100_mb_table(time_first_load, tables, test_file):
    shape, train, test = tables
    size, how = train.stat().st_size / 1e6, "with" if test_file else "without"
    table = Table(path=train, test_path=test if test_file else None)
    time_first_load(f"a {shape} CSV of {size:.0f} MB, {how} test_path", table, rounds=3)
