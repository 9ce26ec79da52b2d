"""From a pool to its sparse neighbour graph (Calder, Cook, Thorpe and Slepčev 2020)."""

import numpy as np

from ssbench import Array, Rows
from ssbench_methods.neighbours.space import Distance, as_points, kernel, nearest

_ROWS_FOR_BASIS = 5000
_BLOCK_ROWS = 1024


def build_graph(
    pool: Rows, distance: Distance, dimensions: int, merge_within: float, neighbours: int
) -> dict[str, Array]:
    """The nodes' points, each pool row's node, and each node's neighbours with their weights."""
    basis = _principal_axes(pool, distance, dimensions)
    rows = np.concatenate([as_points(chunk, distance, basis) for chunk in pool.chunks()])
    spread = np.median(np.linalg.norm(rows - np.median(rows, axis=0), axis=1))
    node_of_row = merge_copies(rows, radius=merge_within * float(spread))
    points = _means(rows, node_of_row)
    # Each node finds itself too.
    distances, indices = nearest(points, points, neighbours + 1)
    weights = kernel(distances) * (indices != np.arange(len(points))[:, None])
    graph = {"points": points, "node_of_row": node_of_row, "indices": indices, "weights": weights}
    return graph if basis is None else graph | {"basis": basis}


def merge_copies(rows: Array, radius: float) -> Array:
    """Give each row a node: that of a founding row within the radius, or else a new one.

    Unmerged, a row's neighbours could all be its own copies, and labels would never leave them.
    Only founders attract rows, so a chain of small steps cannot fuse two classes.
    """
    from scipy.spatial.distance import cdist

    if not radius:
        _, first, numbers = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        return first.argsort().argsort()[numbers.ravel()]
    node_of_row = np.full(len(rows), -1)
    founders: list[int] = []
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = np.arange(start, min(start + _BLOCK_ROWS, len(rows)))
        if founders:
            closest = nearest(rows[block], rows[founders], 1)[1][:, 0]
            # Measured again by subtraction, which gives exactly 0 for exact copies.
            gaps = np.linalg.norm(rows[block] - rows[np.take(founders, closest)], axis=1)
            node_of_row[block[gaps <= radius]] = closest[gaps <= radius]
            block = block[gaps > radius]
        for row, close in zip(block, cdist(rows[block], rows[block]) <= radius, strict=True):
            if node_of_row[row] < 0:
                node_of_row[block[close & (node_of_row[block] < 0)]] = len(founders)
                founders.append(int(row))
    return node_of_row


def _principal_axes(pool: Rows, distance: Distance, dimensions: int) -> Array | None:
    from sklearn.utils.extmath import randomized_svd

    sample = as_points(pool[:: -(-len(pool) // _ROWS_FOR_BASIS)], distance)
    if sample.shape[1] <= dimensions:
        return None
    axes = randomized_svd(sample - sample.mean(axis=0), dimensions, random_state=0)[2]
    return np.ascontiguousarray(axes.T)


def _means(rows: Array, node_of_row: Array) -> Array:
    sizes = np.bincount(node_of_row)
    sums = np.zeros((len(sizes), rows.shape[1]))
    np.add.at(sums, node_of_row, rows)
    return (sums / sizes[:, None]).astype(np.float32)
