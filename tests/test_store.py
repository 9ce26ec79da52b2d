from dataclasses import replace

import polars as pl
import pyarrow.parquet as pq
import pytest

from ssbench import InputError
from ssbench.results.store import Store
from support import cell_for, result_of
from toy_plugins import NearestMean


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, "trial")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "trial"


@pytest.fixture
def cell(store):
    cell = cell_for(NearestMean())
    store.save(cell, result_of(cell))
    return cell


def shown(folder):
    return pl.read_parquet(folder / "*.parquet")


def test_a_superseded_result_is_moved_aside_and_comes_back(store, folder, cell):
    before = shown(folder)
    assert store.arrange([cell_for(NearestMean(pull=1))], print) == set()
    assert list(folder.glob("*.parquet")) == []
    assert store.arrange([cell], print) == {cell.key}
    assert shown(folder).equals(before)
    assert list(folder.glob("superseded/*")) == []


def test_a_renamed_method_keeps_its_result(store, folder, cell):
    before = shown(folder)
    renamed = [replace(cell, names=replace(cell.names, method=name)) for name in ("../a", "b")]
    assert store.arrange(renamed, print) == {cell.key}
    assert sorted(shown(folder)["method"]) == ["../a", "b"]
    assert shown(folder).head(1).drop("method").equals(before.drop("method"))


def test_training_again_keeps_every_earlier_result(store, folder, cell):
    for _ in range(2):
        store.save(cell, result_of(cell))
    assert (len(shown(folder)), len(shown(folder / "superseded"))) == (1, 2)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:200], lambda b: b"", lambda b: b[:40] + b"X" + b[41:]]
)
def test_a_damaged_result_is_named_and_not_reused(store, folder, cell, damage):
    [path] = folder.glob("*.parquet")
    path.write_bytes(damage(path.read_bytes()))
    notes = []
    assert store.arrange([cell], notes.append) == set()
    assert str(path) in notes[0]
    assert (folder / "damaged" / path.name).exists()


def test_a_newer_format_is_refused_by_name(store, folder, cell):
    [path] = folder.glob("*.parquet")
    shown(folder).with_columns(format_version=99).write_parquet(path)
    with pytest.raises(InputError, match=f"{path.name} has results of format 99"):
        store.arrange([cell], print)


def test_a_write_that_fails_leaves_nothing_and_is_explained(store, folder, monkeypatch):
    def fill_the_disk(table, path, **options):
        path.write_bytes(b"PAR1")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pq, "write_table", fill_the_disk)
    cell = cell_for(NearestMean())
    with pytest.raises(InputError, match="No space left"), store.writing():
        store.save(cell, result_of(cell))
    assert [path.name for path in folder.iterdir() if path.name != ".lock"] == []


def test_a_second_run_on_the_same_folder_is_refused(store, tmp_path):
    second = Store(tmp_path, "trial")
    with store.writing(), pytest.raises(InputError, match="another run"), second.writing():
        pass
