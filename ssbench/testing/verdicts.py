"""What a check is, and how its outcome is put to a plugin's author."""

import textwrap
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from ssbench.locations import PACKAGE

_LIBRARIES = (PACKAGE, Path(torch.__file__).parent, Path(np.__file__).parent)
_LONGEST_ERROR = 240
_INDENT = " " * 8

Outcome = Literal["ok", "FAILED", "advice", "not run"]


class CheckError(Exception):
    """What a check found to be wrong."""


@dataclass(frozen=True)
class Check:
    claim: str
    verify: Callable[[], object]
    """Raises an exception unless the claim holds."""
    usual_cause: str
    weight: Literal["essential", "required", "advice"] = "required"
    """When an essential check fails, the later ones could only repeat its error."""


@dataclass(frozen=True)
class Verdict:
    claim: str
    outcome: Outcome
    finding: str = ""
    usual_cause: str = ""

    def __str__(self) -> str:
        details = [self.finding, f"Usual cause: {self.usual_cause}."] if self.finding else []
        wrapper = textwrap.TextWrapper(
            100, _INDENT, _INDENT, break_long_words=False, break_on_hyphens=False
        )
        return "\n".join([f"{self.outcome:8}{self.claim}", *map(wrapper.fill, details)])


def verdicts(checks: Iterable[Check]) -> Iterator[Verdict]:
    stopped = False
    for check in checks:
        if stopped:
            yield Verdict(check.claim, "not run")
            continue
        try:
            check.verify()
        except Exception as error:
            stopped = check.weight == "essential"
            outcome: Outcome = "advice" if check.weight == "advice" else "FAILED"
            yield Verdict(check.claim, outcome, explained(error), check.usual_cause)
        else:
            yield Verdict(check.claim, "ok")


def explained(error: Exception) -> str:
    """The error, with the last line of the plugin's own code that led to it."""
    text = str(error)
    if not isinstance(error, CheckError):
        text = textwrap.shorten(f"{type(error).__name__}: {text}", _LONGEST_ERROR)
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(Path(frame.filename).is_relative_to(library) for library in _LIBRARIES)
    ]
    return f"{text} (at {own[-1].filename}:{own[-1].lineno}: {own[-1].line})" if own else text
