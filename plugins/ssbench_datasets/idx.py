"""The idx format, and the four files in which MNIST and its look-alikes are published."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ssbench import Array, Examples, Files, RemoteFile
from ssbench_datasets.parsing import read_with

_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_UNSIGNED_BYTES = b"\0\0\x08"


def idx_files(folder: str, sites: Sequence[str], sha256: Sequence[str]) -> list[RemoteFile]:
    """Training images, training labels, test images and test labels."""
    return [
        RemoteFile(f"{folder}/{name}", f"sha256:{digest}", [f"{site}/{name}.gz" for site in sites])
        for name, digest in zip(_NAMES, sha256, strict=True)
    ]


def train_and_test(files: Files, sources: Sequence[RemoteFile]) -> tuple[Examples, Examples]:
    images, labels, test_images, test_labels = (read_with(parse_idx, files, s) for s in sources)
    return Examples(images[:, None], labels), Examples(test_images[:, None], test_labels)


def parse_idx(content: bytes) -> Array:
    if len(content) < 4 or not content.startswith(_UNSIGNED_BYTES):
        raise ValueError("it is not an idx file of bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4).tolist()
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
    if len(values) != prod(shape):
        raise ValueError(f"it has {len(values):,} values, not {prod(shape):,}")
    return values.reshape(shape)
