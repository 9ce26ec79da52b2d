"""The error for mistakes that the user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The command line prints the message alone and exits with status 2."""


@contextmanager
def explained_in(place: str) -> Iterator[None]:
    """Say where any bad input inside the block lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, and offer the nearest name or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; " + (
        f"choose from {', '.join(names)}" if names else "there are none"
    )
