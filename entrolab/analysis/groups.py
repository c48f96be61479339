"""Totals, rates and intervals for groups of documents, from a job's totals by document."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from entrolab.analysis.intervals import rate_interval
from entrolab.arrays import Floats, Ints
from entrolab.corpora.blocks import Blocks
from entrolab.records.documents import DocumentTotals
from entrolab.records.rows import BlockCosts, Row, as_json
from entrolab.records.schema import BlockSizes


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


def shown_level(value: Any) -> Any:
    return as_json(value) if isinstance(value, list | dict) else value


def in_level_order(values: Sequence[Any]) -> list[int]:
    """Return the indices of a field's values: numbers, then text, and last a missing one."""

    def key(i: int) -> tuple[int, Any]:
        value = shown_level(values[i])
        return (2, 0) if value is None else (isinstance(value, str), value)

    return sorted(range(len(values)), key=key)
