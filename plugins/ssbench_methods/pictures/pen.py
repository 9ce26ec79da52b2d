from typing import TYPE_CHECKING, Self

import numpy as np

from ssbench import Array, InputError, Picture, Problem, Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_EXAMPLES = 3
_TOP_CLASSES = 7
_THIRDS = ("#BBBBBB", "#777777", "#000000")


class Pen(Picture):
    """Pen trajectories, each beside its top seven class probabilities over time.

    The examples are the first test rows of three classes. The seven are those most probable at the
    last step. The stroke darkens with each third of the time, as does the strip under the curves.
    """

    name = "pen"
    inputs = ("sequence",)
    methods = ("masked-lstm",)

    def suited_to(self, problem: Problem) -> Self:
        suited = super().suited_to(problem)
        if problem.shape[1] != 2:
            raise InputError(
                f"{self.name} needs steps of (dx, dy), not {problem.shape[1]} channels"
            )
        return suited

    def draw(self, figure: "Figure", subject: Subject) -> None:
        classes, models = subject.problem.classes, subject.models
        firsts = np.unique(subject.test.labels, return_index=True)[1]
        examples = subject.test.take(np.sort(firsts)[:_EXAMPLES])
        figure.set_size_inches(2.2 + 4 * len(models), 0.4 + 2.1 * len(examples.labels))
        widths = [2.2, *[4] * len(models)]
        grid = figure.subplots(
            len(examples.labels), len(widths), width_ratios=widths, squeeze=False
        )
        for axes, movements, label in zip(
            grid[:, 0], examples.inputs, examples.labels, strict=True
        ):
            _draw_stroke(axes, movements)
            axes.set_title(f"true class: {classes[label]}")
        for column, model in zip(grid.T[1:], models, strict=True):
            for axes, history in zip(column, over_time(model, examples.inputs), strict=True):
                _draw_probabilities(axes, history, classes)
            column[0].set_title(model.label)
            column[-1].set_xlabel("time step")


def over_time(model: Subject.Model, movements: Array) -> Array:
    """(rows, time, classes). The LSTM's output at a step is its prediction for that prefix."""
    scaled = model.scaling(movements)
    ends = range(1, scaled.shape[1] + 1)
    return np.stack([model.predictor.predict(scaled[:, :end]) for end in ends], axis=1)


def _draw_stroke(axes: "Axes", movements: Array) -> None:
    x, y = np.vstack([[0, 0], movements]).cumsum(axis=0).T
    for third, shade in zip(_thirds(len(movements)), _THIRDS, strict=True):
        axes.plot(x[third], -y[third], color=shade, linewidth=2.5)
    axes.plot(0, 0, "o", color=_THIRDS[0])
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def _draw_probabilities(axes: "Axes", history: Array, classes: tuple[str, ...]) -> None:
    for place, label in enumerate(history[-1].argsort()[::-1][:_TOP_CLASSES]):
        dashes, width = ("-", "--", "-.", ":")[place % 4], 2 if place == 0 else 1.2
        steps = np.arange(1, len(history) + 1)
        axes.plot(steps, history[:, label], dashes, linewidth=width, label=f" {classes[label]}")
    for third, shade in zip(_thirds(len(history)), _THIRDS, strict=True):
        axes.plot(third, np.full(len(third), -0.05), color=shade, linewidth=3)
    axes.set(ylim=(-0.08, 1.02), ylabel="probability")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, labelspacing=0.3)


def _thirds(steps: int) -> list[Array]:
    """Positions, where each third starts at the one that ends the last."""
    return [np.arange(steps * third // 3, steps * (third + 1) // 3 + 1) for third in range(3)]
