from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from ssbench import Data, Dataset, Files, ImageFiles, InputError, SuitePath, hookimpl, path_text
from ssbench_datasets.own.dataset import OwnData
from ssbench_datasets.own.limits import check_values
from ssbench_datasets.own.part import Part, as_names

_POOL_FOLDERS = ("unlabelled", "unlabeled")
_PART_FOLDERS = {"train", "test"}


class ImageFolder(OwnData):
    """Your own image files, in a folder for each class.

    Those in a folder called "unlabelled" join the pool. Sizes and colour modes may be mixed.
    """

    name = "image-folder"

    unlabelled_path: SuitePath | None = None
    """A folder of unlabelled images, if it has another name or lies elsewhere."""
    shape: tuple[Literal[1, 3], PositiveInt, PositiveInt] = (3, 32, 32)
    """[channels, height, width] that every image is resized to; 1 channel is grey."""

    def sources(self) -> Sequence[Path]:
        return [path for folder in self.paths for path in self._find(folder).paths]

    def load(self, files: Files, seed: int) -> Data:
        found = {folder: self._find(folder) for folder in self.paths}
        parts = [self._part(folder, found[folder]) for folder in self.paths]
        return self.assemble(parts, {}, [note for each in found.values() for note in each.notes])

    def _find(self, folder: Path) -> ImageFiles:
        found = _images_in(folder)
        if folder == self.path and self.unlabelled_path:
            pool = _images_in(self.unlabelled_path)
            paths = list(dict.fromkeys([*found.paths, *pool.paths]))
            found = ImageFiles(paths, list(dict.fromkeys([*found.skipped, *pool.skipped])))
        check_values(len(found.paths) * prod(self.shape), folder)
        return found

    def _part(self, folder: Path, found: ImageFiles) -> Part:
        import polars as pl

        labels = [self._class_of(path, folder) for path in found.paths]
        if {label.lower() for label in labels} >= _PART_FOLDERS:
            raise InputError(
                f"{folder} holds a train and a test folder, which are not classes; "
                "point path at one and test_path at the other"
            )
        names = as_names(pl.Series(labels))
        return Part(folder, found.read(self.shape), names, None, lambda row: str(found.paths[row]))

    def _class_of(self, image: Path, folder: Path) -> str:
        if self.unlabelled_path and image.is_relative_to(self.unlabelled_path):
            return ""
        if image.parent == folder:
            raise InputError(
                f'{image} is in no class\'s folder; move it to one, or to "{_POOL_FOLDERS[0]}"'
            )
        name = path_text(image.relative_to(folder).parts[0])
        return "" if name.strip("_ ").lower() in _POOL_FOLDERS else name


def _images_in(folder: Path) -> ImageFiles:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    if not (found := ImageFiles.under(folder)).paths:
        raise InputError(". ".join([f"{folder} holds no image files", *found.notes]))
    return found


@hookimpl
def ssbench_datasets() -> list[type[Dataset]]:
    return [ImageFolder]
