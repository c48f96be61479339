"""Files with a document in each row. The other columns are its metadata."""

import json
import re
from collections.abc import Callable
from typing import Any

from entrolab.corpora.readers.sheets import matching_name, parse_sheet
from entrolab.errors import EntrolabError, alternatives, first_line
from entrolab.runtime.machine import require_memory

Columns = dict[str, list[Any]]

_REMEDY = "Set corpus.column. "
_VALUE_START = re.compile(r"\S")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# Half a surrogate pair, left where a text was cut, is read as U+FFFD.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<lone>\\ud[89a-f]\w\w)", re.IGNORECASE)


def _json(label: str, data: bytes, column: str) -> Columns:
    """Read objects one after another, as in JSON Lines, or one array of objects or strings."""
    text, decoder, at = data.decode(errors="surrogateescape"), json.JSONDecoder(), 0
    values: list[dict[str, Any]] = []
    if _SURROGATE_ESCAPE.search(text):
        text = _ESCAPE.sub(lambda found: "\ufffd" if found["lone"] else found[0], text)
    while start := _VALUE_START.search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            offset, cause = getattr(error, "pos", start.start()), getattr(error, "msg", "")
            raise _not_json(label, text, offset, cause) from None
        if isinstance(value, list) and not values and not text[at:].strip():
            values = [item if isinstance(item, dict) else {column: item} for item in value]
        elif isinstance(value, dict):
            values.append(value)
        else:
            raise _not_json(label, text, start.start())
    names = dict.fromkeys(name for row in values for name in row)
    columns = {name: [row.get(name) for row in values] for name in names}
    if (name := matching_name(column, names)) is not None:
        _require_one_key(label, columns, name, [i for i, r in enumerate(values) if name not in r])
    return columns


def _not_json(label: str, text: str, offset: int, cause: str = "") -> EntrolabError:
    line = text.count("\n", 0, min(offset, len(text.rstrip()))) + 1
    return EntrolabError(
        f"Line {line} of {label} is not a JSON object{cause and f' ({cause})'}. "
        "To measure the file as it stands, set corpus.format=text."
    )


def _require_one_key(label: str, columns: Columns, name: str, lacking: list[int]) -> None:
    """Refuse a table whose rows without text have, instead, a key that no other row has."""
    for other, values in columns.items() if lacking else ():
        n_instead = sum(isinstance(values[i], str) and values[i] != "" for i in lacking)
        if n_instead and n_instead == sum(value not in (None, "") for value in values):
            raise EntrolabError(
                f"{n_instead:,} of the {len(values):,} rows of {label} have {other} and no {name}. "
                "Give every row its text under one key, and name that in corpus.column."
            )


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
        return parse_sheet(label, text, column, _REMEDY, usual, keep_empty=True).columns

    return read


READERS = {"jsonl": _json, "parquet": _parquet, "csv": _sheet(","), "tsv": _sheet("\t")}
FORMAT_OF_SUFFIX = {f".{name}": name for name in READERS} | {".json": "jsonl", ".ndjson": "jsonl"}


def _flattened(columns: Columns) -> Columns:
    """Add a column for each key of a column of objects, as in `meta.year`."""
    flat = dict(columns)
    for name, values in columns.items():
        keys = dict.fromkeys(key for value in values if type(value) is dict for key in value)
        inner = {
            f"{name}.{key}": [value.get(key) if type(value) is dict else None for value in values]
            for key in keys
        }
        flat = _flattened(inner) | flat if inner else flat
    return columns | flat


def find_column(label: str, columns: Columns, column: str, setting: str) -> tuple[str, Columns]:
    """Return the column's own name, and the columns with their nested keys."""
    columns = _flattened(columns)
    if (name := matching_name(column, columns)) is None:
        raise EntrolabError(
            f"{label} has no column {column}. Set {setting}. {alternatives(column, columns)}"
        )
    return name, columns


def encoded(cell: str) -> bytes:
    """Return a cell's bytes, with line ends read as in a plain file."""
    text = cell.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def cells_of(label: str, columns: Columns, name: str) -> tuple[list[bytes], Columns]:
    """Return the texts of a column that `find_column` has found, and the other columns."""
    cells = []
    for number, cell in enumerate(columns[name], 1):
        if not isinstance(cell, str | None):
            inner = [other for other in columns if other.startswith(f"{name}.")]
            advice = f" {_REMEDY}{alternatives(name, inner)}" if inner else ""
            raise EntrolabError(
                f"Row {number} of {label} holds {cell!r:.40} in {name}, not text.{advice}"
            )
        cells.append(encoded(cell) if cell and cell.removeprefix("\ufeff").strip() else b"")
    others = {other: v for other, v in columns.items() if not f"{name}.".startswith(f"{other}.")}
    if 2 * cells.count(b"") > len(cells):
        _require_one_key(label, others, name, [i for i, cell in enumerate(cells) if not cell])
    return cells, others
