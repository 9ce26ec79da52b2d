"""A setting that names one of the user's files."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from ssbench.locations import expanded


def _beside_the_suite(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context.folder if info.context else Path.cwd()
    return folder / expanded(path)


SuitePath = Annotated[Path, AfterValidator(_beside_the_suite)]
"""A path relative to the suite file. It need not exist: a saved model outlives its data."""
