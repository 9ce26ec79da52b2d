"""Work on the pool that many cells need, such as a neighbour graph, done once for all of them."""

from collections.abc import Callable, Mapping
from time import process_time
from typing import Any

import numpy as np
from filelock import FileLock

from ssbench.contracts.problem import Array
from ssbench.contracts.source_code import code_behind
from ssbench.contracts.task import Task
from ssbench.hashing import digest, digest_array
from ssbench.locations import atomic, private_cache

_SECONDS = "seconds to build"


def once_per_pool(
    task: Task, build: Callable[..., Mapping[str, Array]], *arguments: Any
) -> dict[str, Array]:
    """`build(task.unlabelled, *arguments)`, kept for every cell that has the same pool.

    `build` is a module's function, and the arguments are JSON values. Each cell is charged the
    time that building took, whether it built, waited or only read.
    """
    started, pool = process_time(), task.unlabelled
    rows = [pool.source, pool.index, pool.scaling.offset, pool.scaling.factor]
    key = digest(code_behind(build), build.__qualname__, arguments, list(map(digest_array, rows)))
    path = private_cache("shared") / f"{key}.npz"
    with FileLock(path.with_suffix(".lock")):
        if not path.is_file():
            building = process_time()
            built: dict[str, Any] = dict(build(pool, *arguments))
            built[_SECONDS] = process_time() - building
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.savez(file, **built)
    with np.load(path) as stored:
        arrays = dict(stored)
    task.monitor.extra_seconds.append(float(arrays.pop(_SECONDS)) - (process_time() - started))
    return arrays
