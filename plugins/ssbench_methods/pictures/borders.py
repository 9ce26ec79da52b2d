from typing import TYPE_CHECKING, Self, cast

import numpy as np

from ssbench import UNLABELLED, Array, InputError, Picture, Problem, Subject
from ssbench_methods.prototypes.classifier import NearestVector, split_views

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RESOLUTION = 400
_MOST_POINTS = 2000
_MARKERS = "osD^v"


class Borders(Picture):
    """A codebook's vectors and class borders over the training rows, for each view of two features.

    Small marks are rows, by their true class. Each vector bears the name of its class.
    """

    name = "borders"
    inputs = ("views", "vector")
    methods = ("codebook", "lvq")

    def suited_to(self, problem: Problem) -> Self:
        suited = super().suited_to(problem)
        if set(problem.views or problem.shape) != {2}:
            raise InputError(f"{self.name} needs two features in each view")
        return suited

    def draw(self, figure: "Figure", subject: Subject) -> None:
        problem = subject.problem
        shape = len(subject.models), len(problem.views) or 1
        figure.set_size_inches(1 + 4.8 * shape[1], 4.6 * shape[0])
        grid = figure.subplots(*shape, squeeze=False)
        for row, model in zip(grid, subject.models, strict=True):
            for view, axes in enumerate(row):
                _draw_rows(axes, split_views(subject.train.inputs, problem)[view], subject)
                _draw_codebook(axes, model, view)
                axes.set(title=f"{model.label}, view {view + 1}", xlabel="feature 1")
            row[0].set_ylabel("feature 2")
        figure.legend(handles=grid[0, 0].lines, loc="outside right center", markerscale=2)


def codebook_of(model: Subject.Model, view: int) -> tuple[Array, Array, Array]:
    """A view's vectors in the data's own units, their classes, and the scale of each feature."""
    codebook = cast(NearestVector, model.predictor)
    width = codebook.problem.n_features
    offset, factor = (
        np.broadcast_to(part, width)[2 * view : 2 * view + 2]
        for part in (model.scaling.offset, model.scaling.factor)
    )
    outputs = codebook.labels[view]
    classes = outputs if model.outputs is None else model.outputs[view].argsort()[outputs]
    # A feature that never varied has a factor of 0, and every vector lies at its one value.
    return codebook.vectors[view] / np.where(factor, factor, np.inf) + offset, classes, factor


def _draw_rows(axes: "Axes", points: Array, subject: Subject) -> None:
    labels = subject.train.labels
    distinct = np.unique(points, axis=0, return_index=True)[1]
    kept = distinct[labels[distinct] != UNLABELLED][:: 1 + len(distinct) // _MOST_POINTS]
    for label, name in enumerate(subject.problem.classes):
        x, y = points[kept[labels[kept] == label]].T
        marker = _MARKERS[label % len(_MARKERS)]
        axes.plot(x, y, marker, color=f"C{label}", markersize=3, alpha=0.6, mew=0, label=f" {name}")


def _draw_codebook(axes: "Axes", model: Subject.Model, view: int) -> None:
    from scipy.spatial import KDTree

    vectors, classes, factor = codebook_of(model, view)
    axes.update_datalim(vectors)
    axes.autoscale_view()
    x, y = (np.linspace(*ends, _RESOLUTION) for ends in (axes.get_xlim(), axes.get_ylim()))
    nearest = KDTree(vectors * factor).query(np.dstack(np.meshgrid(x, y)) * factor)[1]
    for label in np.unique(classes):
        axes.contour(x, y, classes[nearest] == label, [0.5], colors="#333333", linewidths=0.7)
    names = cast(NearestVector, model.predictor).problem.classes
    for (across, up), label in zip(vectors, classes, strict=True):
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": f"C{label}"}
        axes.text(across, up, names[label], size=6.5, ha="center", va="center", bbox=box)
