"""The `search.NAME` keys of a suite: the values that tuning may try for a setting."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from typing import Any, Self

from pydantic import StrictBool, StrictFloat, model_validator

from ssbench.contracts.settings import Settings
from ssbench.errors import InputError, explained_in

_DIGITS = 3


class _Bounds(Settings):
    low: StrictFloat
    high: StrictFloat
    log: StrictBool = False

    @model_validator(mode="after")
    def _is_an_interval(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low should be less than high")
        if self.log and self.low <= 0:
            raise ValueError("with log = true, low should be greater than 0")
        return self


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool = False
    whole: bool = False

    @property
    def extremes(self) -> list[Any]:
        return [self.low, self.high]

    def at(self, position: float) -> float:
        """The value at a position from 0 to 1, short enough to read."""
        low, high = (self.low - 0.5, self.high + 0.5) if self.whole else (self.low, self.high)
        value = low * (high / low) ** position if self.log else low + (high - low) * position
        if self.whole:
            return min(max(floor(value + 0.5), int(self.low)), int(self.high))
        digits = _DIGITS + ceil(log10(max(1, abs(value) / (high - low))))
        return min(max(float(f"{value:.{digits}g}"), low), high)


@dataclass(frozen=True)
class Choices:
    values: list[Any]

    @property
    def extremes(self) -> list[Any]:
        return self.values

    def index_at(self, position: float) -> int:
        return min(int(position * len(self.values)), len(self.values) - 1)

    def at(self, position: float) -> Any:
        return self.values[self.index_at(position)]


Range = Interval | Choices
Ranges = Mapping[str, Range]


def parse_ranges(table: object) -> Ranges:
    if not isinstance(table, dict):
        raise InputError("write a range as search.SETTING = { low = …, high = … }, or as a list")
    return {name: _parse_range(name, table[name]) for name in sorted(table)}


def checked(ranges: Ranges, configure: Callable[[dict[str, Any]], Settings]) -> Ranges:
    """Try each range's extremes on the plugin, which also shows where it wants whole numbers."""
    fitted = dict(ranges)
    for name, span in ranges.items():
        with explained_in(f"search.{name}"):
            taken = [getattr(configure({name: value}), name) for value in span.extremes]
        if isinstance(span, Interval):
            fitted[name] = replace(span, whole=all(type(value) is int for value in taken))
    return fitted


def _parse_range(name: str, written: object) -> Range:
    if name == "use":
        raise InputError("use cannot be searched; give each plugin a table of its own")
    if isinstance(written, list) and len(written) > 1:
        return Choices(written)
    if not isinstance(written, dict):
        raise InputError(
            f"search.{name} should be {{ low = …, high = … }} or a list of at least two values"
        )
    with explained_in(f"search.{name}"):
        bounds = _Bounds.parse(written)
    return Interval(written["low"], written["high"], bounds.log)
