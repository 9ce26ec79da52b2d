"""The short texts that describe an encoder's layers, such as "64@3x3 same"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from ssbench_methods.ladder.operations import (
    Convolution,
    Dense,
    GlobalMean,
    MaxPool,
    Operation,
    Shape,
)

_WEIGHTED = re.compile(
    r"(?P<units>[1-9][0-9]*|classes)"
    r"(@(?P<size>[1-9][0-9]*)[x×](?P=size)( (?P<padding>same|full))?(?P<halved> halved)?)?"
)


@dataclass(frozen=True)
class LayerPlan:
    kind: str
    """"dense", "convolution", "pool" or "mean"."""
    units: int | None = None
    """None for one unit per class."""
    size: int = 0
    padding: int = 0
    halved: bool = False

    @classmethod
    def read(cls, text: str) -> Self:
        if text in ("pool", "mean"):
            return cls(text)
        if not (parts := _WEIGHTED.fullmatch(text)):
            raise ValueError(
                f"{text!r} is not a layer such as 250, '64@3x3', '64@3x3 same halved', "
                "'64@3x3 full', 'pool', 'mean' or 'classes'"
            )
        units = None if parts["units"] == "classes" else int(parts["units"])
        if not parts["size"]:
            return cls("dense", units)
        size = int(parts["size"])
        padding = {None: 0, "same": size // 2, "full": size - 1}[parts["padding"]]
        return cls("convolution", units, size, padding, bool(parts["halved"]))

    @property
    def weighted(self) -> bool:
        return self.kind in ("dense", "convolution")

    def operation(self, below: Shape, n_classes: int) -> Operation:
        match self.kind:
            case "dense":
                return Dense(below, (self.units or n_classes,))
            case "convolution":
                return Convolution(below, self.units or n_classes, self.size, self.padding)
            case "pool":
                return MaxPool(below)
            case _:
                return GlobalMean(below)


def read_layers(texts: Sequence[str]) -> list[LayerPlan]:
    """Raises `ValueError` unless the layers make a classifier."""
    plans = [LayerPlan.read(text) for text in texts]
    for (below, plan), text in zip(pairwise(plans), texts[1:], strict=True):
        if below.kind in ("dense", "mean") and plan.kind != "dense":
            raise ValueError(f"{text!r} needs maps, so it cannot follow a {below.kind} layer")
    weighted = [plan for plan in plans if plan.weighted]
    if not weighted or weighted[-1].units or plans[-1].kind not in ("dense", "mean"):
        raise ValueError("should end in 'classes', or in 'classes@1x1', 'mean'")
    return plans
