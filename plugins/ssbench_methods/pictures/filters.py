import textwrap
from math import ceil
from typing import TYPE_CHECKING, cast

import numpy as np

from ssbench import Array, Picture, Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ssbench_methods.sdae import Sdae

_SIDE = 10
_ACROSS = 3


class Filters(Picture):
    """The first layer's filters, for each of a suite's autoencoders.

    A tile is one unit's weights after fine-tuning, scaled from its own least to its own greatest.
    """

    name = "filters"
    inputs = ("image",)
    methods = ("sdae",)

    def draw(self, figure: "Figure", subject: Subject) -> None:
        rows = ceil(len(subject.models) / _ACROSS)
        columns = ceil(len(subject.models) / rows)
        figure.set_size_inches(3.3 * columns, 3.9 * rows)
        for place, model in enumerate(subject.models, 1):
            sdae = cast("Sdae", model.method)
            noise = (
                f"{sdae.noise} noise of {sdae.noise_level:g}" if sdae.noise_level else "no noise"
            )
            caption = "no pre-training" if sdae.pretrain_steps == 0 else noise
            weights = model.predictor.arrays()["stack.encoders.0.weight"]
            axes = figure.add_subplot(rows, columns, place)
            axes.imshow(tiled(weights.reshape(-1, *subject.problem.shape)), cmap="gray")
            axes.set_title(f"{textwrap.fill(model.label, 40)}\n({caption})")
            axes.set_axis_off()


def tiled(filters: Array) -> Array:
    """Up to 100 of (units, channels, height, width) as one image, with a line between them."""
    filters = filters[: _SIDE**2]
    if filters.shape[1] != 3:
        filters = filters.mean(axis=1, keepdims=True)
    each = (1, 2, 3)
    span = np.ptp(filters, axis=each, keepdims=True)
    scaled = (filters - filters.min(axis=each, keepdims=True)) / np.where(span > 0, span, 1)
    margins = [(0, -len(filters) % _SIDE), (0, 0), (0, 1), (0, 1)]
    tiles = np.pad(scaled, margins, constant_values=1).transpose(0, 2, 3, 1)
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, len(tiles) // _SIDE)])
