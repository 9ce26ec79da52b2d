"""The layout of a results folder, which writers and readers share."""

from dataclasses import dataclass
from pathlib import Path

from ssbench.errors import InputError

FORMAT_VERSION = 1
PUBLISHED = "published"


@dataclass(frozen=True)
class SuiteFolder:
    """One Parquet file for each cell of the latest run; all else lies in subfolders."""

    path: Path

    @property
    def failures(self) -> Path:
        return self.path / "failures"

    @property
    def superseded(self) -> Path:
        return self.path / "superseded"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def damaged(self) -> Path:
        return self.path / "damaged"


def parquet_files(folder: Path) -> list[Path]:
    # The copies that macOS leaves beside files on foreign disks start with a dot.
    return sorted(folder.glob("[!.]*.parquet"), key=str)


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has results of format {version}, and this ssbench reads up to format "
            f"{FORMAT_VERSION}; upgrade ssbench"
        )
