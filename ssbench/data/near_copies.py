"""Groups of examples that are copies, or slight edits, of one another."""

import numpy as np

from ssbench.contracts.problem import Array

_BLOCK_ROWS = 1024


def near_copy_groups(inputs: Array, correlation: float = 0.98) -> Array:
    """Number the rows so that any two which correlate above the threshold share a number."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = inputs.reshape(len(inputs), -1).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    links = [
        start + np.argwhere(rows[start : start + _BLOCK_ROWS] @ rows[start:].T > correlation)
        for start in range(0, len(rows), _BLOCK_ROWS)
    ]
    first, second = np.concatenate(links).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(rows), len(rows)))
    groups: Array = connected_components(graph, directed=False)[1]
    return groups
