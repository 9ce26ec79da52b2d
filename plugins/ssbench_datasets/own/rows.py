"""What tables and arrays share: rows of numbers that take a shape, and marks for "no label"."""

import json
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from ssbench import Array, InputError
from ssbench_datasets.own.dataset import OwnData
from ssbench_datasets.own.part import Place, as_names

if TYPE_CHECKING:
    import polars as pl

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".")
"""What people and programs write in place of a value."""
_CHANNELS = (1, 3, 4)
_DIM = 32

Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Names = Annotated[
    tuple[Name, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
]


class OwnRows(OwnData):
    shape: tuple[PositiveInt, ...] | None = Field(default=None, min_length=1, max_length=3)
    """[channels, height, width] or [height, width, channels] for images; [time, channels] for
    sequences."""
    pixel_range: tuple[float, float] | None = None
    """The values of black and white. By default [0, 1] or [0, 255], whichever holds the file's."""
    unlabelled: Names | None = None
    """Labels that mean "no label", as a blank does. [] makes even "NA" and "-1" classes."""

    @model_validator(mode="after")
    def _check_pixel_range(self) -> Self:
        if self.pixel_range and self.pixel_range[0] >= self.pixel_range[1]:
            raise ValueError("pixel_range should go from a lower to a higher value")
        return self

    def labels_from(self, values: "pl.Series", place: Place) -> "pl.Series":
        labels = as_names(values)
        if self.unlabelled is not None:
            return labels.replace(dict.fromkeys(self.unlabelled))
        for label in labels.drop_nulls().unique(maintain_order=True):
            if label.lower() in (*MISSING, "-1", "unlabelled", "unlabeled"):
                raise InputError(
                    f"{place((labels == label).arg_true()[0])}: the label {label!r} could be a "
                    f"class or mean that there is no label. Add one of these lines:\n"
                    f"  unlabelled = {json.dumps([label])}\n  unlabelled = []  # it is a class"
                )
        return labels

    def shaped(self, rows: Array, shape: Sequence[int], place: Place) -> Array:
        """Images come out as bytes, channels first."""
        if rows[0].size != prod(shape):
            raise InputError(
                f"shape = {list(shape)} needs {prod(shape):,} values in a row, but {place(0)} "
                f"has {rows[0].size:,}"
            )
        rows = rows.reshape(-1, *shape)
        if len(shape) < 3:
            return rows
        channels_last = shape[0] not in _CHANNELS and shape[2] in _CHANNELS
        return self._as_bytes(np.moveaxis(rows, 3, 1) if channels_last else rows, place)

    def _as_bytes(self, pixels: Array, place: Place) -> Array:
        lowest, highest = pixels.min(), pixels.max()
        black, white = self.pixel_range or (0, 1 if highest <= 1 else 255)
        if np.isnan(highest):
            raise InputError(f"{place(np.argwhere(np.isnan(pixels))[0, 0])}: a pixel is missing")
        advice = f"Give black and white, as in:\n  pixel_range = [{min(lowest, 0):g}, {highest:g}]"
        if lowest < black or highest > white:
            row = np.argwhere((pixels < black) | (pixels > white))[0, 0]
            raise InputError(f"{place(row)}: a pixel is outside {black:g} to {white:g}. {advice}")
        if not self.pixel_range and 1 < highest < _DIM:
            row = np.argwhere(pixels == highest)[0, 0]
            raise InputError(
                f"{place(row)}: the brightest pixel is {highest:g}, so the range seems to be "
                f"neither 0 to 1 nor 0 to 255. {advice}"
            )
        if (black, white) != (0, 255):
            pixels = (pixels - np.float32(black)) * np.float32(255 / (white - black))
        return (pixels.round() if pixels.dtype.kind == "f" else pixels).astype(np.uint8)
