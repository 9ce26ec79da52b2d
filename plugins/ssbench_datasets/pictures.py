from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from ssbench import Array, Picture, Subject, hookimpl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXAMPLES = 5
_CLASSES_ACROSS, _MOST_CLASSES = 12, 48


class Samples(Picture):
    """The first training images of each class."""

    name = "samples"
    inputs = ("image",)

    def draw(self, figure: "Figure", subject: Subject) -> None:
        classes, train = subject.problem.classes[:_MOST_CLASSES], subject.train
        rows = ceil(len(classes) / _CLASSES_ACROSS)
        columns = ceil(len(classes) / rows)
        figure.set_size_inches(max(4, 0.75 * columns), 0.4 + rows * (0.4 + 0.66 * _EXAMPLES))
        grid = figure.subplots(rows, columns, squeeze=False).ravel()
        for axes in grid:
            axes.set_axis_off()
        for label, name in enumerate(classes):
            if len(images := train.inputs[np.flatnonzero(train.labels == label)[:_EXAMPLES]]):
                grid[label].imshow(_one_above_another(images), cmap="gray", vmin=0, vmax=1)
            grid[label].set_title(name if len(name) < 12 else f"{name[:10]}…", size=8)
        total = subject.problem.n_classes
        some = f", in {len(classes)} of {total} classes" * (len(classes) < total)
        figure.suptitle(f"Training images{some}")


def _one_above_another(images: Array) -> Array:
    """As (height, width, 3) in colour. Any other number of channels is averaged to grey."""
    pixels = images / 255 if images.dtype == np.uint8 else images
    spaced = np.pad(pixels, [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=1)
    strip: Array = np.concatenate(spaced.transpose(0, 2, 3, 1))
    return strip if strip.shape[2] == 3 else strip.mean(axis=2)


@hookimpl
def ssbench_pictures() -> list[type[Picture]]:
    return [Samples]
