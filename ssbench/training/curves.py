"""The record of each loss term through a phase, kept on the device until it is needed."""

import numpy as np
import torch
from torch import Tensor

from ssbench.contracts.task import Curve
from ssbench.training.network import Phase

MAX_POINTS = 100


class LossCurves:
    def __init__(self, phase: Phase, steps_before: int) -> None:
        self._prefix = f"{phase.name}: " if phase.name else ""
        self._steps_before = steps_before
        self._ends = set(np.linspace(0, phase.steps, MAX_POINTS + 1).astype(int).tolist())
        self._last_end = 0
        self._points: dict[str, dict[int, Tensor]] = {}

    def after_step(self, steps_done: int, totals: dict[str, Tensor]) -> None:
        """At the end of each stretch, note each term's mean over it and zero its total."""
        if steps_done not in self._ends:
            return
        for name, total in totals.items():
            step = self._steps_before + steps_done
            self._points.setdefault(name, {})[step] = total / (steps_done - self._last_end)
            # Reading a GPU's value here would stall it; `curves` checks those.
            if not total.is_cuda and not total.isfinite():
                raise self._not_finite(name, step)
            total.zero_()
        self._last_end = steps_done

    def curves(self) -> list[Curve]:
        curves = []
        for name, points in self._points.items():
            steps, values = list(points), torch.stack(list(points.values())).cpu().numpy()
            if not np.isfinite(values).all():
                raise self._not_finite(name, steps[np.isfinite(values).argmin()])
            curves.append(Curve(self._prefix + name, steps, values.tolist()))
        return curves

    def _not_finite(self, name: str, step: int) -> FloatingPointError:
        return FloatingPointError(f"the loss {self._prefix + name!r} is not finite by step {step}")
