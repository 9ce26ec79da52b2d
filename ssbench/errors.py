"""The error for mistakes that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The command line prints the message alone and exits with status 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, and offer the nearest name or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; " + (
        f"choose from {', '.join(names)}" if names else "there are none"
    )
