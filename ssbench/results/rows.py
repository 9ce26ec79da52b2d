"""The columns of a stored result."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from ssbench.contracts.task import Curve
from ssbench.planning.cells import Cell
from ssbench.results.layout import FORMAT_VERSION
from ssbench.results.models import Learned
from ssbench.results.scoring import Scores

_CURVE = pa.struct(
    [("name", pa.string()), ("steps", pa.list_(pa.int64())), ("values", pa.list_(pa.float32()))]
)
_IDENTITY = [
    ("suite", pa.string()),
    ("dataset", pa.string()),
    ("method", pa.string()),
    ("is_control", pa.bool_()),
    ("control", pa.string()),
    ("validation_labels", pa.int64()),
    ("budget", pa.string()),
    ("labels_per_class", pa.int64()),
    ("seed", pa.int64()),
    ("settings", pa.string()),
    ("dataset_settings", pa.string()),
    ("protocol", pa.string()),
    ("scored_on", pa.string()),
    ("device", pa.string()),
    ("precision_mode", pa.string()),
    ("compiled", pa.bool_()),
    ("data_hash", pa.string()),
    ("configuration", pa.string()),
    ("key", pa.string()),
    ("format_version", pa.int64()),
]
_MEASURED = [
    ("n_labelled", pa.int64()),
    ("n_unlabelled", pa.int64()),
    ("n_scored", pa.int64()),
    ("accuracy", pa.float64()),
    ("precision", pa.float64()),
    ("recall", pa.float64()),
    ("f1", pa.float64()),
    ("balanced_accuracy", pa.float64()),
    ("log_loss", pa.float64()),
    ("calibration_error", pa.float64()),
    ("train_accuracy", pa.float64()),
    ("train_seconds", pa.float64()),
    ("split_hash", pa.string()),
    ("classes", pa.list_(pa.string())),
    ("confusion", pa.list_(pa.list_(pa.int64()))),
    ("curves", pa.list_(_CURVE)),
    ("model", pa.string()),
    ("hardware", pa.string()),
    ("threads", pa.int64()),
    ("versions", pa.string()),
    ("finished_at", pa.timestamp("ms", tz="UTC")),
]
RESULT_SCHEMA = pa.schema(_IDENTITY + _MEASURED)
FAILURE_SCHEMA = pa.schema([*_IDENTITY, ("error", pa.string())])


@dataclass(frozen=True)
class Machine:
    hardware: str
    threads: int
    versions: dict[str, str]


@dataclass(frozen=True)
class Result:
    scores: Scores
    train_accuracy: float
    train_seconds: float
    n_labelled: int
    n_unlabelled: int
    n_scored: int
    split_hash: str
    curves: list[Curve]
    machine: Machine
    learned: Learned | None = None


def identity_columns(cell: Cell) -> dict[str, Any]:
    """What is known of a cell before it runs."""
    compute = cell.recipe.compute
    return {
        **asdict(cell.names),
        "budget": str(cell.budget),
        "labels_per_class": cell.budget if isinstance(cell.budget, int) else None,
        "seed": cell.seed,
        "settings": json.dumps(cell.recipe.method.resolved()),
        "dataset_settings": json.dumps(cell.dataset.resolved()),
        "protocol": json.dumps(cell.protocol.resolved()),
        "scored_on": cell.scored_on,
        "device": compute.device,
        "precision_mode": compute.precision,
        "compiled": compute.compile,
        "data_hash": cell.data.content_hash,
        "configuration": cell.configuration,
        "key": cell.key,
        "format_version": FORMAT_VERSION,
    }


def measured_columns(cell: Cell, result: Result) -> dict[str, Any]:
    columns = asdict(replace(result, learned=None))
    del columns["learned"]
    scores, machine = columns.pop("scores"), columns.pop("machine")
    return {
        **columns,
        **scores,
        **machine,
        "versions": json.dumps(machine["versions"]),
        "classes": cell.data.problem.classes,
        "finished_at": datetime.now(UTC),
    }
