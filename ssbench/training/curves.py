"""The record of each loss term through a phase, kept on the device until it is needed."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ssbench.contracts.task import Curve
from ssbench.training.network import Phase

_MOST_POINTS = 100


class LossCurves:
    def __init__(self, phase: Phase) -> None:
        self._prefix = f"{phase.name}: " if phase.name else ""
        ends = np.unique(np.linspace(0, phase.steps, _MOST_POINTS + 1).astype(int))
        self._stretches = dict(zip(ends[1:].tolist(), np.diff(ends).tolist(), strict=True))
        self._points: dict[str, dict[int, Tensor]] = {}

    def after_step(self, step: int, totals: dict[str, Tensor]) -> None:
        """At the end of each stretch, note each term's mean over it and zero its total."""
        if step not in self._stretches:
            return
        for name, total in totals.items():
            self._points.setdefault(name, {})[step] = total / self._stretches[step]
            # Reading a GPU's value here would stall it; `read` checks those.
            if not total.is_cuda and not total.isfinite():
                raise self._not_finite(name, step)
            total.zero_()

    def read(self, steps_before: int) -> list[Curve]:
        curves = []
        for name, points in self._points.items():
            steps, values = np.array(list(points)), torch.stack([*points.values()]).cpu().numpy()
            if not np.isfinite(values).all():
                raise self._not_finite(name, steps[np.isfinite(values).argmin()])
            curves.append(
                Curve(self._prefix + name, (steps_before + steps).tolist(), values.tolist())
            )
        return curves

    def state_dict(self) -> dict[str, Any]:
        return self._points

    def load_state_dict(self, state: dict[str, Any], device: str) -> None:
        self._points = {
            name: {step: value.to(device) for step, value in points.items()}
            for name, points in state.items()
        }

    def _not_finite(self, name: str, step: int) -> FloatingPointError:
        return FloatingPointError(f"the loss {self._prefix + name!r} is not finite by step {step}")


def thinned(curve: Curve) -> Curve:
    """At most 100 points, as plain numbers that a result or a checkpoint can hold."""
    kept = np.linspace(0, len(curve.steps) - 1, min(len(curve.steps), _MOST_POINTS)).round()
    return Curve(
        curve.name,
        [int(curve.steps[int(point)]) for point in kept],
        [float(curve.values[int(point)]) for point in kept],
    )
