"""Turns a parser's complaint into a message that names the file."""

from collections.abc import Callable
from typing import TypeVar

from ssbench import Files, InputError, RemoteFile

Parsed = TypeVar("Parsed")


def read_with(parse: Callable[[bytes], Parsed], files: Files, file: RemoteFile) -> Parsed:
    """`parse` raises ValueError. For a file with no checksum, that is the only guard."""
    try:
        return parse(files.read(file))
    except ValueError as error:
        raise InputError(
            f"{file.path} is damaged or is not the published file: {error}\n"
            "Replace it, or remove it so that it is downloaded again."
        ) from None
