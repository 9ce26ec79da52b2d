"""A whole run: plan, reuse what is stored, train the rest and store it."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ssbench.contracts.registry import Registry
from ssbench.data.folder import DataFolder
from ssbench.errors import InputError
from ssbench.planning.cells import Cell
from ssbench.planning.plan import chosen_methods, plan_cells, with_controls
from ssbench.planning.suite import Suite, load_suite
from ssbench.planning.suite_file import find_suite
from ssbench.results.store import Store
from ssbench.running.devices import Device, find_device
from ssbench.running.messages import Event, Failed, Finished, Noted, Orders, Progressed
from ssbench.running.pool import Seat, run_cells, seats_for
from ssbench.running.progress import Display

if TYPE_CHECKING:
    from ssbench.running.cluster.checked import Cluster


@dataclass(frozen=True)
class Options:
    """The options of `ssbench run`."""

    device: str = "auto"
    jobs: int | None = None
    threads: int = 1
    results: Path = Path("results")
    data_dir: Path | None = None
    seeds: int | None = None
    steps: int | None = None
    methods: Sequence[str] = ()
    force: bool = False
    save_models: bool = False
    time_limit: float | None = None
    plugins: Sequence[Path] = ()
    cluster: str | None = None


@dataclass(frozen=True)
class Run:
    """A suite that has been checked and planned. Nothing is written until `execute`."""

    suite: Suite
    options: Options
    device: Device
    cells: list[Cell]
    """All the suite's cells, which its results folder shows."""
    chosen: list[Cell]
    """Those that this run is to finish."""
    store: Store
    cluster: "Cluster | None" = None

    @property
    def seats(self) -> list[Seat]:
        if self.cluster:
            return self.cluster.seats
        return seats_for(self.device, self.options.jobs, self.options.threads)

    def events(self, cells: Sequence[Cell], orders: Orders) -> Generator[Event, None, None]:
        if self.cluster:
            return self.cluster.run_cells(cells, orders)
        return run_cells(cells, self.seats, orders)

    def missing(self, stored: set[str]) -> list[Cell]:
        """One cell for each key that must be trained."""
        if self.options.save_models:
            stored = stored & self.store.keys_with_models()
        first_of: dict[str, Cell] = {}
        for cell in self.chosen:
            if self.options.force or cell.key not in stored:
                first_of.setdefault(cell.key, cell)
        return list(first_of.values())

    def headline(self, missing: list[Cell]) -> str:
        cached = len({cell.key for cell in self.chosen}) - len(missing)
        return f"{self.suite.name}: {len(missing)} to train on {self.device.type}, {cached} cached"

    def execute(self, display: Display) -> int:
        """Returns the number of cells that failed."""
        with self.store.writing():
            missing = self.missing(self.store.arrange(self.cells, display.warn))
            if self.options.force:
                for cell in missing:
                    self.store.forget_checkpoint(cell)
            display.say(self.headline(missing))
            return self._train(missing, display) if missing else 0

    def _train(self, missing: list[Cell], display: Display) -> int:
        sharing_key: dict[str, list[Cell]] = {}
        for cell in self.cells:
            sharing_key.setdefault(cell.key, []).append(cell)
        orders = Orders(
            keep_models=self.options.save_models,
            checkpoints=self.store.folder.checkpoints.absolute(),
            time_limit=self.options.time_limit,
        )
        failures = 0
        with display.following(missing), closing(self.events(missing, orders)) as events:
            for event in events:
                cells = sharing_key[event.key]
                match event:
                    case Progressed(share_done=share_done):
                        display.advanced(cells[0], share_done)
                    case Noted(text=text):
                        display.warn(f"{cells[0].recipe.method.name} {text}")
                    case Finished(result=result):
                        for cell in cells:
                            self.store.save(cell, result)
                        accuracy = f"accuracy {result.scores.accuracy:.1%}"
                        display.ended(cells[0], accuracy, result.train_seconds)
                    case Failed(error=error, traceback=traceback):
                        failures += 1
                        logs = [self.store.save_failure(cell, error, traceback) for cell in cells]
                        display.ended(cells[0], "failed")
                        display.warn(f"{cells[0]} failed: {error}\n  traceback: {logs[0]}")
        return failures


def plan_run(suite_name: str | Path, options: Options, display: Display) -> Run:
    """Find every mistake in the input before anything trains."""
    suite = open_suite(find_suite(suite_name), options, display)
    if any(method.has_ranges for method in suite.methods):
        display.warn("This run ignores the suite's search ranges; `ssbench tune` searches them.")
    return plan_suite(suite, options, display)


def open_suite(path: Path, options: Options, display: Display) -> Suite:
    registry = Registry.installed(options.plugins)
    suite = load_suite(path, registry, options.seeds, options.steps)
    for problem in registry.broken:
        display.warn(problem)
    return suite


def plan_suite(suite: Suite, options: Options, display: Display) -> Run:
    labels = chosen_methods(suite, options.methods)
    store = Store(options.results, suite.name)
    folder = DataFolder(options.data_dir, display.say)
    if cluster := _checked_cluster(suite, options, display):
        device = cluster.survey.device
        cells = cluster.adopt(plan_cells(suite, folder, cluster.survey.compute))
    else:
        device = find_device(options.device)
        compute = device.compute(suite.settings.precision, suite.settings.compile)
        cells = plan_cells(suite, folder, compute)
    return Run(suite, options, device, cells, with_controls(cells, labels), store, cluster)


def _checked_cluster(suite: Suite, options: Options, display: Display) -> "Cluster | None":
    if options.cluster is None:
        return None
    if not find_spec("distributed"):
        raise InputError("--cluster needs Dask: pip install 'ssbench[cluster]'")
    from ssbench.running.cluster.checked import Cluster

    def seating(device: Device, cores: int) -> list[Seat]:
        return seats_for(device, options.jobs, options.threads, cores)

    return Cluster.checked(
        options.cluster, suite, options.device, options.plugins, seating, display.warn
    )
