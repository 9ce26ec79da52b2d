"""What workers report. Each event names its cell by key."""

import traceback
from dataclasses import dataclass
from typing import Self

from ssbench.results.rows import Result


@dataclass(frozen=True)
class Progressed:
    key: str
    share_done: float


@dataclass(frozen=True)
class Noted:
    key: str
    text: str


@dataclass(frozen=True)
class Finished:
    key: str
    result: Result


@dataclass(frozen=True)
class Failed:
    key: str
    error: str
    traceback: str

    @classmethod
    def because(cls, key: str, error: BaseException) -> Self:
        first_line = str(error).strip().partition("\n")[0]
        details = "".join(traceback.format_exception(error))
        return cls(key, f"{type(error).__name__}: {first_line}", details)


Event = Progressed | Noted | Finished | Failed
