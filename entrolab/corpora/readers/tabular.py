"""Files with a document in each row. The other columns are its metadata."""

import json
from collections.abc import Callable
from typing import Any

from entrolab.corpora.readers.sheets import matching_name, parse_sheet
from entrolab.errors import EntrolabError, alternatives, first_line
from entrolab.runtime.machine import require_memory

Columns = dict[str, list[Any]]

_REMEDY = "Set corpus.column. "


def _json(label: str, data: bytes, _: str) -> Columns:
    """An object on each line, or one array of objects."""
    try:
        is_array = data.lstrip()[:1] == b"["
        rows = [dict(row.items()) for row in json.loads(data)] if is_array else None
    except (ValueError, AttributeError, RecursionError):
        rows = None
    if rows is None:
        rows = []
        for number, line in enumerate(data.split(b"\n"), 1):
            try:
                rows += [dict(json.loads(line).items())] if line.strip() else []
            except (ValueError, AttributeError, RecursionError):
                raise EntrolabError(
                    f"Line {number} of {label} is not a JSON object. "
                    "To measure the file as it stands, set corpus.format=text."
                ) from None
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _parquet(label: str, data: bytes, _: str) -> Columns:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        # A value that repeats is stored once, so the size shows only as the rows are read.
        file, batches, n_bytes = pyarrow.parquet.ParquetFile(pa.BufferReader(data)), [], 0
        for batch in file.iter_batches(256):
            batches.append(batch)
            if (n_bytes + batch.nbytes) >> 26 > n_bytes >> 26:
                n_rows = sum(map(len, batches))
                expected = (n_bytes + batch.nbytes) / n_rows * file.metadata.num_rows
                require_memory(4 * expected, f"Reading {label}", "Measure a part of it.")
            n_bytes += batch.nbytes
        return pa.Table.from_batches(batches, file.schema_arrow).to_pydict()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise EntrolabError(f"Cannot read {label} as Parquet: {first_line(error)}") from None


def _sheet(usual: str) -> Callable[[str, bytes, str], Columns]:
    def read(label: str, data: bytes, column: str) -> Columns:
        text = data.decode(errors="surrogateescape")
        return parse_sheet(label, text, column, _REMEDY, usual).columns

    return read


READERS = {"jsonl": _json, "parquet": _parquet, "csv": _sheet(","), "tsv": _sheet("\t")}
FORMAT_OF_SUFFIX = {f".{name}": name for name in READERS} | {".json": "jsonl", ".ndjson": "jsonl"}


def cells_of(label: str, columns: Columns, column: str) -> tuple[list[bytes], Columns]:
    """The texts, with line ends read as in a plain file, and the other columns."""
    if (name := matching_name(column, columns)) is None:
        raise EntrolabError(
            f"{label} has no column {column}. {_REMEDY}{alternatives(column, columns)}"
        )
    cells = []
    for number, cell in enumerate(columns[name], 1):
        if not isinstance(cell, str | None):
            raise EntrolabError(f"Row {number} of {label} holds {cell!r:.40} in {name}, not text.")
        text = (cell or "").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        try:
            cells.append(text.encode(errors="surrogateescape") if text.strip() else b"")
        except UnicodeEncodeError:
            raise EntrolabError(f"Row {number} of {label} holds half a surrogate pair.") from None
    return cells, {other: values for other, values in columns.items() if other != name}
