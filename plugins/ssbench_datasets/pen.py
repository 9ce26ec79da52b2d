"""The form that the data sets of handwriting share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ssbench import Data, Examples

POSITIONS = 70


def pen_movements(train: Examples, test: Examples, classes: Sequence[str]) -> Data:
    """From (rows, positions, 2) pen positions to the steps (dx, dy) between them."""
    train, test = (replace(part, inputs=np.diff(part.inputs, axis=1)) for part in (train, test))
    return Data("sequence", train, test, classes, invariances=["warp", "noise"], standardise=True)
