from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from ssbench import InputError
from ssbench.results.row_files import read_row, write_row
from ssbench.results.rows import RESULT_SCHEMA
from ssbench.results.store import Store
from support import cell_for, result_of, start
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


def test_any_flipped_bit_is_noticed(folder, cell):
    [path] = folder.glob("*.parquet")
    content = path.read_bytes()
    for place in range(0, len(content), 7):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        assert read_row(path) is None


def test_the_newest_of_a_cells_results_is_the_one_that_comes_back(store, folder, cell):
    store.save(cell, replace(result_of(cell), train_seconds=77))
    for cells in ([], [cell]):
        store.arrange(cells, print)
    assert shown(folder)["train_seconds"].to_list() == [77]


def test_an_older_result_does_not_hide_a_failure(store, cell):
    store.save_failure(cell, "it broke", "a traceback")
    assert store.stored_keys() == store.arrange([cell], print) == set()


def test_a_result_without_a_model_supersedes_the_older_model(store, cell):
    store.save(cell, start(cell, keep_models=True).finish())
    assert store.keys_with_models() == {cell.key}
    store.save(cell, result_of(cell))
    assert store.keys_with_models() == set()


def test_a_newer_format_is_refused_by_name(store, folder, cell):
    [path] = folder.glob("*.parquet")
    write_row(path, read_row(path) | {"format_version": 99}, RESULT_SCHEMA)
    with pytest.raises(InputError, match=f"{path.name} has results of format 99"):
        store.arrange([cell], print)


def test_a_write_that_fails_leaves_nothing_and_is_explained(store, folder, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("PAR1")
        raise OSError(28, "No space left on device")

    cell = cell_for(NearestMean())
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"), store.writing():
        store.save(cell, result_of(cell))
    assert [path.name for path in folder.iterdir() if path.name != ".lock"] == []


def test_a_second_run_on_the_same_folder_is_refused(store, tmp_path):
    second = Store(tmp_path, "trial")
    with store.writing(), pytest.raises(InputError, match="another run"), second.writing():
        pass
