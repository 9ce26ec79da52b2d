"""Short, stable digests of values, arrays and files."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LENGTH = 20


def digest(*values: Any) -> str:
    """Digest JSON-like values. The order of a dictionary's keys does not matter."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:_LENGTH]


def digest_array(array: NDArray[Any]) -> str:
    content = hashlib.sha256(np.ascontiguousarray(array).ravel().data).hexdigest()
    return digest(array.dtype.name, array.shape, content)


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
