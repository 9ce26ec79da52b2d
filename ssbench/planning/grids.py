"""A suite's table whose `grid.NAME = [...]` keys stand for every combination of their values."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Self

from ssbench.errors import InputError


@dataclass(frozen=True)
class Grid:
    fixed: Mapping[str, Any]
    axes: Mapping[str, list[Any]]

    @classmethod
    def from_table(cls, table: object) -> Self:
        if not isinstance(table, dict):
            raise InputError(f"expected a table of settings, not {table!r}")
        fixed = dict(table)
        axes = fixed.pop("grid", {})
        if not isinstance(axes, dict):
            raise InputError("write a grid as grid.SETTING = [first, second, …]")
        for name, values in axes.items():
            if not isinstance(values, list) or not values:
                raise InputError(f"grid.{name} should be a list of at least one value")
            if name in fixed:
                raise InputError(f"{name} is set both by itself and in the grid")
            if name == "use":
                raise InputError("use cannot be in a grid; give each plugin a table of its own")
        return cls(fixed, axes)

    @property
    def size(self) -> int:
        return prod(len(values) for values in self.axes.values())

    def overlaid(self, other: "Grid") -> Self:
        """The other's settings win, whether fixed or an axis."""
        axes = {name: values for name, values in self.axes.items() if name not in other.fixed}
        return type(self)({**self.fixed, **other.fixed}, {**axes, **other.axes})

    def with_fixed(self, name: str, value: Any) -> Self:
        return self.overlaid(Grid({name: value}, {}))

    def with_default(self, name: str, value: Any) -> Self:
        return self if name in self.fixed or name in self.axes else self.with_fixed(name, value)

    def points(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each combination's settings, after a suffix such as " noise_std=0.3" that names it."""
        names = sorted(self.axes)
        for values in product(*(self.axes[name] for name in names)):
            point = dict(zip(names, values, strict=True))
            yield named_values(point), {**self.fixed, **point}


def named_values(point: Mapping[str, Any]) -> str:
    return "".join(f" {name}={_shown(value)}" for name, value in point.items())


def _shown(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False, default=str)
    return text.replace('"', "")
