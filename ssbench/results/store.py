"""Writes results, finds those that can be reused, and never deletes one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ssbench.errors import InputError
from ssbench.hashing import digest
from ssbench.locations import atomic
from ssbench.planning.cells import Cell
from ssbench.results.layout import PUBLISHED, SuiteFolder, check_format, parquet_files
from ssbench.results.models import save_model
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
        self._folder = SuiteFolder(results / suite)

    @property
    def checkpoints(self) -> Path:
        return self._folder.checkpoints

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder for one run, and explain any failure to write to it."""
        folder = self._folder.path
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
        return {path.stem.rpartition("-")[2] for path in self._folder.models.glob("*.safetensors")}

    def arrange(self, cells: Sequence[Cell], note: Callable[[str], None]) -> set[str]:
        """Make the folder show these cells and no others. Returns the keys that have results."""
        wanted = {_file_name(cell): cell for cell in cells}
        stored, found = self._stored(), set()
        for name, cell in wanted.items():
            # The file that already has this name, if any, is tried first.
            for path in sorted(stored.get(cell.key, []), key=lambda path: path.name != name):
                if path.exists() and self._is_sound(path, note):
                    self._show(path, cell)
                    stored[cell.key].append(self._folder.path / name)
                    found.add(cell.key)
                    break
        for path in parquet_files(self._folder.path):
            if path.name not in wanted and self._is_sound(path, note):
                _move(path, self._folder.superseded)
        for path in parquet_files(self._folder.failures):
            if path.name not in wanted or wanted[path.name].key in found:
                self._forget_failure(path.name)
        return found

    def save(self, cell: Cell, result: Result) -> None:
        columns = measured_columns(cell, result)
        if result.learned:
            model = self._model_path(cell)
            save_model(model, cell, result.learned)
            columns["model"] = model.relative_to(self._folder.path).as_posix()
        self._write_result(cell, columns)
        self._forget_failure(_file_name(cell))
        (self.checkpoints / cell.key).unlink(missing_ok=True)

    def save_failure(self, cell: Cell, error: str, traceback: str) -> Path:
        """Returns the file that holds the traceback."""
        name = _file_name(cell)
        log = (self._folder.failures / name).with_suffix(".log")
        with atomic(log) as scratch:
            scratch.write_text(f"{cell}\n\n{traceback}", encoding="utf-8")
        row = identity_columns(cell) | {"error": error}
        _write(self._folder.failures / name, row, FAILURE_SCHEMA)
        if (self._folder.path / name).exists():
            _move(self._folder.path / name, self._folder.superseded)
        return log

    def _remove_half_written_files(self) -> None:
        """Not in every subfolder: one may be another store's, as a running tuning's is."""
        own = self._folder
        for folder in (own.path, own.failures, own.models, own.checkpoints):
            for abandoned in folder.glob(".*.part"):
                abandoned.unlink(missing_ok=True)

    def _model_path(self, cell: Cell) -> Path:
        """Readable, but made only of characters that cannot steer a path."""
        words = (cell.names.dataset, cell.names.method, str(cell.budget), f"seed{cell.seed}")
        readable = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", word)[:40].strip("-") for word in words)
        return self._folder.models / f"{readable}-{cell.key}.safetensors"

    def _stored(self) -> dict[str, list[Path]]:
        stored: dict[str, list[Path]] = {}
        for path in parquet_files(self._folder.path) + parquet_files(self._folder.superseded):
            stored.setdefault(path.name.partition("-")[0], []).append(path)
        return stored

    def _is_sound(self, path: Path, note: Callable[[str], None]) -> bool:
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                version = file.read(use_threads=False)["format_version"][0].as_py()
        except (pa.ArrowException, OSError, LookupError):
            note(f"{path} is damaged; it was moved to {self._folder.damaged}")
            _move(path, self._folder.damaged)
            return False
        check_format(version, path)
        return True

    def _show(self, path: Path, cell: Cell) -> None:
        """Bring a stored result to the top of the folder, under this cell's labels."""
        name = _file_name(cell)
        if path.name != name:
            self._write_result(cell, pq.ParquetFile(path).read().to_pylist()[0])
        elif path.parent != self._folder.path:
            _move(path, self._folder.path)

    def _write_result(self, cell: Cell, measured: dict[str, Any]) -> None:
        path = self._folder.path / _file_name(cell)
        if path.exists():
            _move(path, self._folder.superseded)
        _write(path, measured | identity_columns(cell), RESULT_SCHEMA)

    def _forget_failure(self, name: str) -> None:
        for suffix in (".parquet", ".log"):
            (self._folder.failures / name).with_suffix(suffix).unlink(missing_ok=True)


def _file_name(cell: Cell) -> str:
    return f"{cell.key}-{digest(vars(cell.names))[:8]}.parquet"


def _write(path: Path, row: dict[str, Any], schema: pa.Schema) -> None:
    # For a single row, statistics and dictionaries only make the file larger and slower.
    with atomic(path) as scratch:
        pq.write_table(
            pa.Table.from_pylist([row], schema),
            scratch,
            use_dictionary=False,
            write_statistics=False,
            store_schema=False,
            write_page_checksum=True,
        )


def _move(path: Path, folder: Path) -> None:
    """Move a file without replacing one that is there."""
    folder.mkdir(exist_ok=True)
    target, copies = folder / path.name, 1
    while target.exists():
        copies += 1
        target = folder / f"{path.stem}-{copies}{path.suffix}"
    path.rename(target)
