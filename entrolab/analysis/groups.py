"""Totals, rates and intervals for groups of documents, from a job's totals by document."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from entrolab.analysis.intervals import rate_interval
from entrolab.arrays import Floats, Ints
from entrolab.corpora.blocks import Blocks
from entrolab.errors import EntrolabError, alternatives
from entrolab.records.documents import DocumentTotals, field_levels, totals_of_record
from entrolab.records.rows import FIXED_COLUMNS, BlockCosts, Row, as_json
from entrolab.records.schema import BlockSizes

MOST_CHARS_PER_WORD = 20


def has_word_lengths(n_chars: Any, n_words: Any) -> Any:
    """Tell whether runs can be words, in a part of a text that may differ from the rest."""
    return n_chars <= MOST_CHARS_PER_WORD * n_words


class Group(NamedTuple):
    """The documents that share a value, in the blocks that they would have as a file."""

    level: int
    sizes: Ints
    costs: Floats

    def fill(self, row: Row, has_interval: bool) -> Row:
        """Put the group's totals, rates and interval in the row."""
        row.n_bytes, row.n_chars, row.n_words = self.sizes.sum(axis=1).tolist()
        row.bits, row.side_bits, n_units = self.costs.sum(axis=1).tolist()
        row.n_units = round(n_units)
        row.unspaced = row.unspaced or not has_word_lengths(
            self.sizes[1].sum(), self.sizes[2].sum()
        )
        row.bits_per_word = row.word_perplexity = None
        interval = rate_interval(self.costs[0], self.sizes[1]) if has_interval else None
        row.ci_low, row.ci_high = interval or (None, None)
        costs = BlockCosts(self.costs[0].tolist(), BlockSizes(*self.sizes.tolist()))
        row.blocks = as_json(costs) if has_interval else None
        return row.with_rates()


def groups(totals: DocumentTotals, number: int, levels: Ints) -> Iterator[Group]:
    """Yield a group for each of the documents' `levels`, under the estimate with this number."""
    by_piece = levels[totals.document]
    order = np.argsort(by_piece, kind="stable")
    for pieces in np.split(order, np.flatnonzero(np.diff(by_piece[order])) + 1):
        blocks = Blocks.of(totals.sizes[0, pieces])
        yield Group(
            int(by_piece[pieces[0]]),
            blocks.sums(totals.sizes[:, pieces]),
            blocks.sums(totals.costs[number][:, pieces]),
        )


def field_column(rows: Sequence[Row], field: str) -> str:
    is_taken = field in FIXED_COLUMNS or any(field in row.extra for row in rows)
    return f"documents.{field}" if is_taken else field


def rows_by_field(rows: Sequence[Row], field: str) -> list[Row]:
    """Return a row for each estimate and each value of a field, from the stored totals.

    Rows that have no totals by that field are named in a warning.
    """
    read, column = lru_cache(maxsize=1)(totals_of_record), field_column(rows, field)
    found: list[Row] = []
    fields: set[str] = set()
    lacking = []
    for row in rows:
        totals = read(Path(row.record)) if row.record and row.bits is not None else None
        fields.update(totals.fields if totals else ())
        if row.error:
            found.append(row)
        elif totals and field in totals.fields and row.estimate_number in totals.costs:
            found += _split(row, totals, field, column)
        else:
            lacking.append(f"{row.estimator} on {row.corpus}")
    if all(row.error for row in found):
        choices = alternatives(field, fields) if fields else "None is stored."
        raise EntrolabError(
            f"{field} is no column, and no field of the documents. {choices} Fields are kept in "
            "results_dir for code lengths, unless they may hold text."
        )
    if lacking:
        names = ", ".join(dict.fromkeys(lacking))
        warnings.warn(f"Left out, as they have no totals by {field}: {names}.", stacklevel=3)
    return found


def _split(row: Row, totals: DocumentTotals, field: str, column: str) -> Iterator[Row]:
    values, levels = field_levels(totals.fields[field])
    by_level = {group.level: group for group in groups(totals, row.estimate_number or 0, levels)}
    grouping = hashlib.sha256(str(row.text_sha256).encode() + levels.tobytes()).hexdigest()
    n_documents = np.bincount(levels)
    shared = {name: value for name, value in row.extra.items() if row.is_of_job(name)}
    for level in in_level_order(values):
        own = shared | {column: shown_level(values[level]), "n_documents": int(n_documents[level])}
        text_sha256 = hashlib.sha256(f"{grouping} {level}".encode()).hexdigest()
        part = replace(
            row, text_sha256=text_sha256, by_context=None, memorised_share=None, extra=own
        )
        part.field = column
        yield by_level[level].fill(part, has_interval=row.blocks is not None)


def shown_level(value: Any) -> Any:
    return as_json(value) if isinstance(value, list | dict) else value


def in_level_order(values: Sequence[Any]) -> list[int]:
    """Return the indices of a field's values: numbers, then text, and last a missing one."""

    def key(i: int) -> tuple[int, Any]:
        value = shown_level(values[i])
        return (2, 0) if value is None else (isinstance(value, str), value)

    return sorted(range(len(values)), key=key)
