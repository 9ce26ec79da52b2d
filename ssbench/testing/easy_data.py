"""Tiny tasks that any working method can learn: noisy copies of one pattern for each class."""

from string import ascii_lowercase

import numpy as np

from ssbench.contracts.dataset import UNLABELLED, Examples
from ssbench.contracts.problem import Array, Problem
from ssbench.contracts.task import Rows

_THREE, _TEN = tuple(ascii_lowercase[:3]), tuple(ascii_lowercase[:10])
PROBLEMS = (
    Problem("vector", (16,), _THREE),
    Problem("views", (16,), _THREE, views=(8, 8)),
    Problem("sequence", (16, 4), _THREE),
    Problem("image", (1, 16, 16), _THREE),
    Problem("image", (1, 28, 28), _TEN),
    Problem("image", (3, 32, 32), _TEN),
)
"""Cheapest first. The last two are for networks that are built for MNIST or CIFAR-10 alone."""

_ROWS_PER_CLASS = 24
_LABELS_PER_CLASS = 6
_BLOCKS_A_SIDE = 4
_NOISE = 0.2
_DRIFT = 0.3
_PROBES = 96


class EasyData:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._random = np.random.default_rng(0)
        self._patterns = self._draw_patterns()
        self.truth = np.tile(np.arange(problem.n_classes), _ROWS_PER_CLASS)
        """The class of each training row, and of each test row."""
        given = np.arange(len(self.truth)) < _LABELS_PER_CLASS * problem.n_classes

        self.train = Examples(self._blends(self.truth, 0), np.where(given, self.truth, UNLABELLED))
        self.without_labels = Examples(self.train.inputs, np.full_like(self.truth, UNLABELLED))
        moved = self._blends(self.truth, _DRIFT)
        moved[given] = self.train.inputs[given]
        self.other_pool = Examples(moved, self.train.labels)
        """The same labelled rows, among unlabelled ones that lie elsewhere."""

        self.test = all_rows(self._blends(self.truth, 0))
        shares = self._random.uniform(0.25, 0.75, _PROBES)
        self.probes = all_rows(self._blends(np.resize(self.truth, _PROBES), shares))
        """Rows between the classes, where any change to a model shows in its predictions."""

    def _draw_patterns(self) -> Array:
        """Images and sequences are blocky, so that a method's own shifts keep their class."""
        patterns = self._random.normal(size=(self.problem.n_classes, *self.problem.shape))
        for axis in {"image": (2, 3), "sequence": (1,)}.get(self.problem.kind, ()):
            side = patterns.shape[axis]
            patterns = patterns.take(np.arange(side) * _BLOCKS_A_SIDE // side, axis)
        return patterns

    def _blends(self, classes: Array, shares: Array | float) -> Array:
        """A noisy row of each of these classes, moved this share of the way to the next class."""
        own, following = self._patterns[classes], np.roll(self._patterns, 1, axis=0)[classes]
        rows = own + ((following - own).T * shares).T + self._random.normal(0, _NOISE, own.shape)
        if self.problem.kind == "image":
            rows = (0.5 + 0.3 * rows).clip(0, 1)
        return np.ascontiguousarray(rows, np.float32)


def all_rows(inputs: Array) -> Rows:
    return Rows(inputs, np.arange(len(inputs)))
