"""Whether the numbers of delimited text have decimal points or decimal commas."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ssbench import InputError

_SAMPLE_CHARACTERS = 20_000
_MARKED = re.compile(r"\d+([.,])\d+(?![\d.,])")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_UNDER_A_THOUSAND = re.compile(r"[1-9]\d{1,2}")

Lines = list[tuple[int, str]]
"""Each with its number in the file."""


def cells_of(line: str, separator: str) -> list[str]:
    return [cell.strip(' \t"+-') for cell in line.split(separator)]


def decimal_mark(path: Path, text: str, head: Lines, separator: str, width: int) -> str:
    """A comma, if some number can be read in no other way. Any that disagree are refused later."""
    certain, doubtful, with_small_whole = set(), [], set()
    for lines in _samples(text, head):
        for number, line in lines:
            cells = cells_of(line, separator)
            for position, cell in enumerate(cells):
                # A quoted separator shifts the columns.
                column = position if len(cells) == width else None
                if _MAYBE_THOUSANDS.fullmatch(cell):
                    doubtful.append((number, column, cell))
                elif marked := _MARKED.match(cell):
                    certain.add(marked[1])
                elif column is not None and _UNDER_A_THOUSAND.fullmatch(cell):
                    with_small_whole.add(column)
        if certain:
            return "," if certain == {","} else "."
    for number, column, cell in doubtful:
        # Whatever writes 1.250 for a fraction writes 950.000, not 950.
        if separator == ";" or column in with_small_whole:
            raise InputError(
                f"{path}, line {number}: {cell} could be a fraction or a number of thousands. If "
                "it is a fraction, add this line; if not, save the file without thousands "
                f"separators:\n  decimal = {json.dumps(cell[-4])}"
            )
    return "."


def _samples(text: str, head: Lines) -> Iterator[Lines]:
    """In a file sorted by size, the numbers on one side of a thousand lie far down."""
    yield head
    if head and (found := re.search(r"\.\d{3}\b", text)):
        for at in (found.start(), max(0, len(text) - _SAMPLE_CHARACTERS)):
            start = text.rfind("\n", 0, at) + 1
            lines = text[start : text.find("\n", at + _SAMPLE_CHARACTERS) + 1 or None].split("\n")
            numbered = enumerate(lines, text.count("\n", 0, start) + 1)
            yield [(number, line) for number, line in numbered if number > head[-1][0]]
