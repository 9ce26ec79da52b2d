"""Reading and checking a suite file."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from ssbench.contracts.dataset import Dataset
from ssbench.contracts.method import Method
from ssbench.contracts.registry import Kind, ParseContext, Registry
from ssbench.contracts.settings import Settings
from ssbench.errors import InputError, unknown
from ssbench.locations import BUNDLED_SUITES
from ssbench.planning.grids import Grid
from ssbench.planning.splits import Budget, parse_budget

MAX_CELLS = 100_000
MAX_FILE_BYTES = 1_000_000

P = TypeVar("P", Dataset, Method)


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


class SuiteFile(Settings):
    """The keys of a suite file."""

    description: str = ""
    labels_per_class: Annotated[
        list[Annotated[Budget, BeforeValidator(parse_budget)]],
        BeforeValidator(_as_list),
        AfterValidator(_distinct),
    ]
    seeds: Annotated[
        list[Annotated[StrictInt, Field(ge=0, lt=2**32)]],
        BeforeValidator(_as_seed_list),
        AfterValidator(_distinct),
    ] = [0, 1, 2]  # noqa: RUF012
    steps: StrictInt | None = Field(None, ge=1)
    controls: bool = True
    precision: Literal["auto", "float32"] = "auto"
    compile: bool = False
    datasets: dict[str, dict[str, Any]] = Field(min_length=1)
    methods: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class Named(Generic[P]):
    """One point of an entry's grid."""

    entry: str
    """The key of its table in the suite."""
    label: str
    """The key, followed by its grid values."""
    plugin: P


@dataclass(frozen=True)
class Suite:
    name: str
    settings: SuiteFile
    datasets: list[Named[Dataset]]
    methods: list[Named[Method]]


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


def read_suite_file(path: Path, **overrides: Any) -> SuiteFile:
    with explained_in(str(path)):
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"a suite file may have at most {MAX_FILE_BYTES:,} bytes")
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as UTF-8") from None
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise InputError(str(error)) from None
        given = {key: value for key, value in overrides.items() if value is not None}
        return SuiteFile.parse(values | given)


def load_suite(
    path: Path, registry: Registry, seeds: int | None = None, steps: int | None = None
) -> Suite:
    """Read a suite. `steps` overrides the file's steps and every neural method's own."""
    settings = read_suite_file(path, seeds=seeds, steps=steps)
    context = ParseContext(registry, path.absolute().parent)
    with explained_in(str(path)):
        datasets = _grids("datasets", settings.datasets)
        methods = _grids("methods", settings.methods)
        sizes = [sum(grid.size for grid in grids.values()) for grids in (datasets, methods)]
        cells = prod([*sizes, len(settings.labels_per_class), len(settings.seeds)])
        if cells > MAX_CELLS:
            raise InputError(f"it has {cells:,} cells, and a suite may have at most {MAX_CELLS:,}")
        for entry, grid in methods.items():
            with explained_in(f"[methods.{entry}]"):
                plugin = registry.find("method", str(grid.fixed["use"]))
            if getattr(plugin, "neural", False) and settings.steps:
                set_steps = grid.with_default if steps is None else grid.with_fixed
                methods[entry] = set_steps("steps", settings.steps)
        return Suite(
            path.stem,
            settings,
            _configure("datasets", "data set", datasets, context),
            _configure("methods", "method", methods, context),
        )


@contextmanager
def explained_in(place: str) -> Iterator[None]:
    """Say where any bad input inside the block lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _grids(section: str, tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Grid]:
    grids = {}
    for entry, table in tables.items():
        if not (entry.strip() and entry.isprintable()):
            raise InputError(f"[{section}]: the name {entry!r} is blank or has control characters")
        with explained_in(f"[{section}.{entry}]"):
            grids[entry] = Grid.from_table(table).with_default("use", entry)
    return grids


def _configure(
    section: str, kind: Kind, grids: Mapping[str, Grid], context: ParseContext
) -> list[Named[Any]]:
    named: dict[str, Named[Any]] = {}
    for entry, grid in grids.items():
        with explained_in(f"[{section}.{entry}]"):
            for suffix, table in grid.points():
                label = entry + suffix
                if label in named:
                    raise InputError(f"{label!r} comes twice")
                named[label] = Named(entry, label, context.configure(kind, table))
    return list(named.values())
