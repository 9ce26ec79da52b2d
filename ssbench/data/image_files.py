"""Image files of any size and colour mode, as pixels of one shape."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ssbench.contracts.problem import Array
from ssbench.errors import InputError

SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm"}
)
# Pillow goes by content, and for some other formats it would start another program.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_MODES = {1: "L", 3: "RGB"}
_LITTER = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)


@dataclass(frozen=True)
class ImageFiles:
    paths: Sequence[Path]
    skipped: Sequence[Path] = ()
    """Files of other kinds. Those that operating systems leave behind are not among them."""

    @classmethod
    def under(cls, folder: Path) -> Self:
        """Those in a folder and its subfolders, with 2.png before 10.png."""
        files = sorted(_files_under(folder), key=_natural_order)
        return cls(
            [file for file in files if file.suffix.lower() in SUFFIXES],
            [file for file in files if file.suffix.lower() not in SUFFIXES],
        )

    @property
    def notes(self) -> list[str]:
        if not self.skipped:
            return []
        return [f"Skipped {len(self.skipped)} that are not image files, such as {self.skipped[0]}"]

    def read(self, shape: Sequence[int]) -> Array:
        """Bytes as (files, channels, height, width)."""
        if shape[0] not in _MODES:
            raise InputError(f"image files give 1 or 3 channels, not {shape[0]}")
        with ThreadPoolExecutor() as threads:
            return np.stack(list(threads.map(lambda path: _pixels(path, *shape), self.paths)))


def _files_under(folder: Path) -> list[Path]:
    entries = [entry for entry in folder.iterdir() if not _LITTER.fullmatch(entry.name)]
    return [
        file for entry in entries for file in (_files_under(entry) if entry.is_dir() else [entry])
    ]


def _natural_order(path: Path) -> tuple[list[str], Path]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts], path


def _pixels(path: Path, channels: int, height: int, width: int) -> Array:
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as opened:
            # A JPEG decodes many times faster at a fraction of its size.
            opened.draft(None, (2 * max(height, width),) * 2)
            image = ImageOps.exif_transpose(opened)
        if image.mode == "F":
            raise ValueError("its pixels are floats of unknown range; save it with 8 or 16 bits")
        if image.mode.startswith("I"):
            # Pillow's own conversion clips 16 bits at 255.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert(_MODES[channels]).resize((width, height))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from None
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
