"""A trained model as one safetensors file, which holds arrays and text but never code."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ssbench.contracts.problem import Array
from ssbench.contracts.task import Scaling
from ssbench.locations import atomic
from ssbench.planning.cells import Cell
from ssbench.results.layout import FORMAT_VERSION


@dataclass(frozen=True)
class Learned:
    """All that a cell fitted."""

    arrays: Mapping[str, Array]
    scaling: Scaling
    outputs: Array | None
    """At a budget of 0: for each view, the output that stands for each class."""


def save_model(path: Path, cell: Cell, learned: Learned) -> None:
    from safetensors.numpy import save_file

    arrays = {f"method/{name}": array for name, array in learned.arrays.items()}
    arrays |= {f"scaling/{name}": array for name, array in vars(learned.scaling).items()}
    if learned.outputs is not None:
        arrays["outputs"] = learned.outputs
    description = {
        "format_version": FORMAT_VERSION,
        "method": cell.recipe.method.resolved(),
        "dataset": cell.dataset.resolved(),
        "problem": asdict(cell.data.problem),
    }
    with atomic(path) as scratch:
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        save_file(contiguous, scratch, {"ssbench": json.dumps(description)})
