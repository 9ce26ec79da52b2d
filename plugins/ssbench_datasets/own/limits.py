"""Sizes that are refused before any time or memory is spent on them."""

from pathlib import Path

from ssbench import InputError

MAX_BYTES = 2_000_000_000
MAX_VALUES = 1_000_000_000


def check_file(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    return path


def check_values(count: int, path: Path) -> None:
    if count > MAX_VALUES:
        raise InputError(f"{path} would give {count:,} values, and the limit is {MAX_VALUES:,}")
