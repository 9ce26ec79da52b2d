from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ssbench import Array
from ssbench_methods.neighbours.space import Distance, as_points, kernel, nearest


@dataclass(frozen=True)
class NeighbourVote:
    """Predicts the weighted mean of the nearest known points' class probabilities."""

    distance: Distance | None
    neighbours: int
    points: Array
    probabilities: Array
    basis: Array | None = None

    def predict(self, inputs: Array) -> Array:
        queries = as_points(inputs, self.distance, self.basis)
        distances, indices = nearest(queries, self.points, self.neighbours)
        votes: Array = np.einsum("rk,rkc->rc", kernel(distances), self.probabilities[indices])
        votes /= votes.sum(axis=1, keepdims=True)
        return votes

    def arrays(self) -> Mapping[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
