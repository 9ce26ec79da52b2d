"""Writes results, finds those that can be reused, and never deletes one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ssbench.errors import InputError
from ssbench.hashing import digest
from ssbench.locations import atomic, expanded
from ssbench.planning.cells import Cell
from ssbench.results.layout import PUBLISHED, SuiteFolder, parquet_files
from ssbench.results.models import save_model
from ssbench.results.row_files import read_row, write_row
from ssbench.results.rows import (
    FAILURE_SCHEMA,
    RESULT_SCHEMA,
    Result,
    identity_columns,
    measured_columns,
)


class Store:
    """One suite's results. A file is named KEY-NAMES, where NAMES is a digest of its labels."""

    def __init__(self, results: Path, suite: str) -> None:
        if suite.lower() == PUBLISHED or not suite.strip("."):
            raise InputError(f"a suite cannot be called {suite!r}; rename its file")
        self.folder = SuiteFolder(expanded(results) / suite)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder for one run, and explain any failure to write to it."""
        folder = self.folder.path
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock", blocking=False):
                with atomic(folder / ".writable") as probe:
                    probe.touch()
                (folder / ".writable").unlink()
                self._remove_half_written_files()
                yield
        except Timeout:
            raise InputError(
                f"another run is writing to {folder}; wait for it, or choose other --results"
            ) from None
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot write results to {folder}: {error}") from None

    def stored_keys(self) -> set[str]:
        return set(self._stored())

    def keys_with_models(self) -> set[str]:
        return {path.stem.rpartition("-")[2] for path in self.folder.models.glob("*.safetensors")}

    def arrange(self, cells: Sequence[Cell], note: Callable[[str], None]) -> set[str]:
        """Make the folder show these cells and no others. Returns the keys that have results."""
        wanted = {_file_name(cell): cell for cell in cells}
        stored, found = self._stored(), set()
        for name, cell in wanted.items():
            shown = self.folder.path / name
            if self._is_whole(shown, note) or self._restore(cell, stored.get(cell.key, []), note):
                found.add(cell.key)
        for path in parquet_files(self.folder.path):
            if path.name not in wanted and self._is_whole(path, note):
                _move(path, self.folder.superseded)
        for path in parquet_files(self.folder.failures):
            if path.name not in wanted or wanted[path.name].key in found:
                self._forget_failure(path.name)
        return found

    def save(self, cell: Cell, result: Result) -> None:
        columns, model = measured_columns(cell, result), self._model_path(cell)
        if model.exists():
            _move(model, self.folder.superseded)
        if result.learned:
            save_model(model, cell, result.learned)
            columns["model"] = model.relative_to(self.folder.path).as_posix()
        self._write_result(cell, columns)
        self._forget_failure(_file_name(cell))
        self.forget_checkpoint(cell)

    def forget_checkpoint(self, cell: Cell) -> None:
        (self.folder.checkpoints / cell.key).unlink(missing_ok=True)

    def save_failure(self, cell: Cell, error: str, traceback: str) -> Path:
        """Returns the file that holds the traceback."""
        name = _file_name(cell)
        log = (self.folder.failures / name).with_suffix(".log")
        with atomic(log) as scratch:
            scratch.write_text(f"{cell}\n\n{traceback}", encoding="utf-8")
        row = identity_columns(cell) | {"error": error}
        write_row(self.folder.failures / name, row, FAILURE_SCHEMA)
        if (self.folder.path / name).exists():
            _move(self.folder.path / name, self.folder.superseded)
        return log

    def _remove_half_written_files(self) -> None:
        """Not in every subfolder: one may be another store's, as a running tuning's is."""
        own = self.folder
        for folder in (own.path, own.failures, own.models, own.checkpoints):
            for abandoned in folder.glob(".*.part"):
                abandoned.unlink(missing_ok=True)

    def _model_path(self, cell: Cell) -> Path:
        """Readable, but made only of characters that cannot steer a path."""
        words = (cell.names.dataset, cell.names.method, str(cell.budget), f"seed{cell.seed}")
        readable = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", word)[:40].strip("-") for word in words)
        return self.folder.models / f"{readable}-{cell.key}.safetensors"

    def _stored(self) -> dict[str, list[Path]]:
        """By key. A key whose last training failed has none, whatever came before."""
        failed = {path.name.partition("-")[0] for path in parquet_files(self.folder.failures)}
        stored: dict[str, list[Path]] = {}
        for path in parquet_files(self.folder.path) + parquet_files(self.folder.superseded):
            stored.setdefault(path.name.partition("-")[0], []).append(path)
        return {key: paths for key, paths in stored.items() if key not in failed}

    def _is_whole(self, path: Path, note: Callable[[str], None]) -> bool:
        """A file that is there but damaged is moved away."""
        if not path.exists():
            return False
        if read_row(path, columns=[]):
            return True
        note(f"{path} is damaged; it was moved to {self.folder.damaged}")
        _move(path, self.folder.damaged)
        return False

    def _restore(self, cell: Cell, candidates: list[Path], note: Callable[[str], None]) -> bool:
        """Show the newest of a key's results under this cell's labels."""
        whole = [path for path in candidates if self._is_whole(path, note)]
        rows = {path: row for path in whole if (row := read_row(path))}
        if not rows:
            return False
        newest = max(rows, key=lambda path: rows[path]["finished_at"])
        shown = self.folder.path / _file_name(cell)
        if newest.name.startswith(shown.stem):
            newest.rename(shown)
        else:
            self._write_result(cell, rows[newest])
        candidates.append(shown)
        return True

    def _write_result(self, cell: Cell, measured: dict[str, Any]) -> None:
        path = self.folder.path / _file_name(cell)
        if path.exists():
            _move(path, self.folder.superseded)
        write_row(path, measured | identity_columns(cell), RESULT_SCHEMA)

    def _forget_failure(self, name: str) -> None:
        for suffix in (".parquet", ".log"):
            (self.folder.failures / name).with_suffix(suffix).unlink(missing_ok=True)


def _file_name(cell: Cell) -> str:
    return f"{cell.key}-{digest(vars(cell.names))[:8]}.parquet"


def _move(path: Path, folder: Path) -> None:
    """Move a file without replacing one that is there."""
    folder.mkdir(exist_ok=True)
    target, copies = folder / path.name, 1
    while target.exists():
        copies += 1
        target = folder / f"{path.stem}-{copies}{path.suffix}"
    path.rename(target)
