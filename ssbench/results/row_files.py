"""A Parquet file of one row, sealed with a checksum that also covers its footer."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ssbench.locations import atomic
from ssbench.results.layout import check_format

_BLANK = b"sha256:" + b"0" * 64
_SEAL = re.compile(rb"sha256:[0-9a-f]{64}")


def write_row(path: Path, row: dict[str, Any], schema: pa.Schema) -> None:
    buffer = pa.BufferOutputStream()
    # For a single row, statistics and dictionaries only make the file larger and slower.
    lean = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    with pq.ParquetWriter(buffer, schema, **lean) as writer:
        writer.write_table(pa.Table.from_pylist([row], schema))
        writer.add_key_value_metadata({"ssbench.checksum": _BLANK})
    with atomic(path) as scratch:
        scratch.write_bytes(_sealed(buffer.getvalue().to_pybytes()))


def read_row(path: Path, columns: Sequence[str] | None = None) -> dict[str, Any] | None:
    """By default every column. None if the file is damaged."""
    content = path.read_bytes()
    if not _SEAL.search(content) or _sealed(content) != content:
        return None
    wanted = None if columns is None else [*columns, "format_version"]
    table = pq.ParquetFile(pa.BufferReader(content)).read(wanted, use_threads=False)
    row: dict[str, Any] = table.to_pylist()[0]
    check_format(row["format_version"], path)
    return row


def _sealed(content: bytes) -> bytes:
    """The content with its last checksum set to the hash that it has with a blank one."""
    start, end = [*_SEAL.finditer(content)][-1].span()
    checksum = hashlib.sha256(content[:start] + _BLANK + content[end:]).hexdigest()
    return content[:start] + f"sha256:{checksum}".encode() + content[end:]
