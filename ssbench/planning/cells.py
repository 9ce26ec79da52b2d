"""A cell is one data set × method × budget × seed. Its key covers all that shapes its result."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.metadata import version

from ssbench.contracts.dataset import Dataset
from ssbench.contracts.method import Method
from ssbench.contracts.source_code import harness_code, plugin_code
from ssbench.contracts.task import Compute
from ssbench.data.prepared import PreparedData
from ssbench.hashing import digest
from ssbench.planning.protocols import Protocol, ScoreOn
from ssbench.planning.splits import Budget, Split, draw_split

_CODE_THAT_SHAPES_RESULTS = (
    "contracts/method.py",
    "contracts/problem.py",
    "contracts/task.py",
    "data/sampling.py",
    "planning/splits.py",
    "planning/tasks.py",
    "nn/**/*.py",
    "training/*.py",
    "results/scoring.py",
    "running/cell_run.py",
)
TORCH_MINOR = tuple(version("torch").split(".")[:2])


@dataclass(frozen=True)
class Recipe:
    """How a row of the leaderboard is trained, on any budget and seed."""

    method: Method
    sees_pool: bool
    compute: Compute
    torch_minor: tuple[str, ...] = TORCH_MINOR
    """Of the machine that trains it, which on a cluster is not this one."""

    @cached_property
    def hash(self) -> str:
        return digest(
            self.method.resolved(),
            self.sees_pool,
            asdict(self.compute),
            plugin_code(self.method),
            harness_code(*_CODE_THAT_SHAPES_RESULTS),
            self.torch_minor,
        )


@dataclass(frozen=True)
class Names:
    """What a cell is called in a suite. Changing these retrains nothing."""

    suite: str
    dataset: str
    method: str
    is_control: bool = False
    control: str | None = None
    """The `method` of the row that this one is paired with."""
    validation_labels: int | None = None
    """How many held-out labels the suite says were used to choose its settings."""


@dataclass(frozen=True)
class Cell:
    names: Names
    dataset: Dataset
    data: PreparedData
    recipe: Recipe
    budget: Budget
    seed: int
    protocol: Protocol = field(default_factory=Protocol)
    scored_on: ScoreOn = "test"

    @cached_property
    def key(self) -> str:
        return digest(self.configuration, self.data.content_hash, self.seed)

    @cached_property
    def configuration(self) -> str:
        """Shared by cells that differ in nothing but their seed."""
        data = self.dataset.resolved() if self.dataset.varies_with_seed else self.data.content_hash
        return digest(self.recipe.hash, data, self.budget, dict(self.protocol), self.scored_on)

    def split(self) -> Split:
        return draw_split(self.data, self.protocol, self.budget, self.seed)

    def __str__(self) -> str:
        labels = f"{self.budget} labels" + ("" if self.budget == "all" else " per class")
        return f"{self.names.dataset}, {self.names.method}, {labels}, seed {self.seed}"
