"""Reading and checking a suite file."""

import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from ssbench.contracts.dataset import Dataset
from ssbench.contracts.method import Method
from ssbench.contracts.registry import ParseContext, Registry
from ssbench.contracts.settings import Settings
from ssbench.errors import InputError, unknown
from ssbench.locations import BUNDLED_SUITES
from ssbench.planning.grids import Grid
from ssbench.planning.method_rows import ControlTable, MethodRow
from ssbench.planning.protocols import Protocol, ScoreOn
from ssbench.planning.ranges import checked, parse_ranges
from ssbench.planning.splits import Budget, parse_budget

MAX_CELLS = 100_000
MAX_FILE_BYTES = 1_000_000


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_seed_list(value: Any) -> Any:
    if isinstance(value, list):
        return value
    if type(value) is not int or not 1 <= value <= MAX_CELLS:
        raise ValueError(f"should be a count from 1 to {MAX_CELLS:,} or a list, not {value!r}")
    return list(range(value))


def _distinct(values: list[Any]) -> list[Any]:
    if not values or len(set(values)) < len(values):
        raise ValueError("should hold at least one value, and none twice")
    return values


def _well_named(tables: dict[str, Any]) -> dict[str, Any]:
    if not tables:
        raise ValueError("should have at least one table")
    for name in tables:
        if not (name.strip() and name.isprintable()):
            raise ValueError(f"the name {name!r} is blank or has control characters")
    return tables


_Tables = Annotated[dict[str, dict[str, Any]], AfterValidator(_well_named)]
_Budgets = Annotated[
    list[Annotated[Budget, BeforeValidator(parse_budget)]],
    BeforeValidator(_as_list),
    AfterValidator(_distinct),
]
_Seeds = Annotated[
    list[Annotated[StrictInt, Field(ge=0, lt=2**32)]],
    BeforeValidator(_as_seed_list),
    AfterValidator(_distinct),
]
_Count = Annotated[StrictInt, Field(ge=0, lt=2**63)]


class Tuning(Settings):
    """The keys of a `tuning` table."""

    trials: StrictInt = Field(default=20, ge=2, le=1000)
    """For each method, and as many again for its control."""
    seeds: _Seeds | None = None
    """By default, the suite's first."""
    labels_per_class: _Budgets | None = None
    """By default, the suite's."""


class SuiteFile(Settings):
    """The keys of a suite file."""

    description: str = ""
    labels_per_class: _Budgets
    seeds: _Seeds = [0, 1, 2]  # noqa: RUF012
    steps: StrictInt | None = Field(default=None, ge=1)
    controls: bool = True
    precision: Literal["auto", "float32"] = "auto"
    compile: bool = False
    score_on: ScoreOn = "test"
    protocol: dict[str, Any] = Field(default_factory=dict)
    tuning: dict[str, Any] = Field(default_factory=dict)
    validation_labels: _Count | dict[str, _Count] | None = None
    datasets: _Tables
    methods: _Tables

    def validation_labels_on(self, dataset_entry: str) -> int | None:
        counts = self.validation_labels
        return counts.get(dataset_entry) if isinstance(counts, dict) else counts


@dataclass(frozen=True)
class DatasetRow:
    entry: str
    """The key of its table in the suite."""
    label: str
    """The key, followed by its grid values."""
    plugin: Dataset
    protocol: Protocol


@dataclass(frozen=True)
class Suite:
    name: str
    settings: SuiteFile
    datasets: list[DatasetRow]
    methods: list[MethodRow]
    tuning: Tuning


def bundled_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED_SUITES.glob("*.toml"))}


def find_suite(name: str | Path) -> Path:
    """The file at that path, or else the bundled suite of that name."""
    path, bundled = Path(name), bundled_suites()
    if path.is_file():
        return path
    if str(name) in bundled:
        return bundled[str(name)]
    raise InputError(f"no file {str(name)!r}, and {unknown('bundled suite', path.stem, bundled)}")


def read_toml(path: Path) -> dict[str, Any]:
    with explained_in(str(path)):
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"a suite file may have at most {MAX_FILE_BYTES:,} bytes")
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as UTF-8") from None
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise InputError(str(error)) from None


def read_suite_file(path: Path, **overrides: Any) -> SuiteFile:
    values = read_toml(path)
    given = {key: value for key, value in overrides.items() if value is not None}
    with explained_in(str(path)):
        return SuiteFile.parse(values | given)


def load_suite(
    path: Path, registry: Registry, seeds: int | None = None, steps: int | None = None
) -> Suite:
    """Read a suite. `steps` overrides the file's steps and every neural method's own."""
    settings = read_suite_file(path, seeds=seeds, steps=steps)
    context = ParseContext(registry, path.absolute().parent)
    with explained_in(str(path)):
        _refuse_too_many_cells(settings)
        methods = list(_methods(settings, context, steps))
        datasets = list(_datasets(settings, context))
        for rows in (datasets, methods):
            [(label, count)] = Counter(row.label for row in rows).most_common(1)
            if count > 1:
                raise InputError(f"{label!r} comes twice")
        with explained_in("[tuning]"):
            tuning = Tuning.parse(settings.tuning)
    return Suite(path.stem, settings, datasets, methods, tuning)


@contextmanager
def explained_in(place: str) -> Iterator[None]:
    """Say where any bad input inside the block lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _refuse_too_many_cells(settings: SuiteFile) -> None:
    datasets = sum(own.size * protocol.size for _, own, protocol in _dataset_grids(settings))
    methods = sum(grid.size for _, grid in _method_grids(settings))
    cells = datasets * methods * len(settings.labels_per_class) * len(settings.seeds)
    if cells > MAX_CELLS:
        raise InputError(f"it has {cells:,} cells, and a suite may have at most {MAX_CELLS:,}")


def _method_grids(settings: SuiteFile) -> Iterator[tuple[str, Grid]]:
    for entry, table in settings.methods.items():
        with explained_in(f"[methods.{entry}]"):
            yield entry, Grid.from_table(table).with_default("use", entry)


def _dataset_grids(settings: SuiteFile) -> Iterator[tuple[str, Grid, Grid]]:
    """Each entry's own settings, and its protocol laid over the suite's."""
    with explained_in("[protocol]"):
        shared = Grid.from_table(settings.protocol)
    for entry, table in settings.datasets.items():
        with explained_in(f"[datasets.{entry}]"):
            own = dict(table)
            protocol = shared.overlaid(Grid.from_table(own.pop("protocol", {})))
            yield entry, Grid.from_table(own).with_default("use", entry), protocol


def _methods(settings: SuiteFile, context: ParseContext, steps: int | None) -> Iterator[MethodRow]:
    for entry, grid in _method_grids(settings):
        with explained_in(f"[methods.{entry}]"):
            plugin = context.registry.find("method", str(grid.fixed["use"]))
            fixed = dict(grid.fixed)
            search = parse_ranges(fixed.pop("search", {}))
            with explained_in("control"):
                control = ControlTable.parse(fixed.pop("control", {}))
            if twice := search.keys() & grid.axes:
                raise InputError(f"{min(twice)} is both in the grid and in the search")
            grid = replace(grid, fixed=fixed)
            if steps is not None and "steps" in control.settings:
                control = replace(control, settings={**control.settings, "steps": steps})
            if settings.steps and issubclass(plugin, Method) and plugin.neural:
                set_steps = grid.with_default if steps is None else grid.with_fixed
                grid = set_steps("steps", settings.steps)
            for suffix, table in grid.points():
                method = context.configure("method", table)
                row = MethodRow(entry, entry + suffix, method, table, context, search, control)
                yield _with_checked_ranges(row)


def _with_checked_ranges(row: MethodRow) -> MethodRow:
    return replace(row, search=checked(row.search, lambda point: row.with_settings(point).plugin))


def _datasets(settings: SuiteFile, context: ParseContext) -> Iterator[DatasetRow]:
    for entry, own, protocols in _dataset_grids(settings):
        for (suffix, table), (condition, protocol) in product(own.points(), protocols.points()):
            with explained_in(f"[datasets.{entry}]"):
                plugin = context.configure("data set", table)
            with explained_in(f"the protocol of [datasets.{entry}]"):
                label = entry + suffix + condition
                yield DatasetRow(entry, label, plugin, Protocol.parse(protocol))
