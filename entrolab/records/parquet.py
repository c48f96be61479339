"""Parquet files of numpy arrays and a JSON note, read and written without loading pandas."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from entrolab.arrays import Ints
from entrolab.runtime.atomic import write_atomically

T = TypeVar("T")


def write_arrays(path: Path, arrays: Mapping[str, Ints], note: object) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    columns = []
    for array in map(np.ascontiguousarray, arrays.values()):
        kind = pa.from_numpy_dtype(array.dtype)
        columns.append(pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(array)]))
    metadata = {"entrolab": msgspec.json.encode(note)}
    table = pa.Table.from_arrays(columns, list(arrays), metadata=metadata)
    with write_atomically(path) as file:
        pyarrow.parquet.write_table(
            table, file, use_dictionary=False, store_schema=True, write_page_checksum=True
        )


def read_arrays(path: Path, note_type: type[T]) -> tuple[dict[str, Ints], T] | None:
    """Return the arrays and the note, or None if the file is missing or damaged."""
    import pyarrow as pa
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file, page_checksum_verification=True).read()
        note = msgspec.json.decode(table.schema.metadata[b"entrolab"], type=note_type)
    except (OSError, pa.ArrowException, msgspec.MsgspecError, KeyError, TypeError):
        return None
    return {name: table[name].to_numpy() for name in table.column_names}, note
