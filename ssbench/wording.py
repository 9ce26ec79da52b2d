"""Times, counts and paths as people read them."""

import os
from pathlib import Path


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def path_text(path: Path | str) -> str:
    """A name from an old archive may not be UTF-8, and then no table could hold it."""
    return os.fsencode(path).decode(errors="backslashreplace")
