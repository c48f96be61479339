"""The paired difference between two rows on the same text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from entrolab.analysis.intervals import rate_interval
from entrolab.errors import EntrolabError
from entrolab.records.frame import typed_rows
from entrolab.records.rows import BlockCosts, Row


@dataclass(frozen=True)
class Difference:
    """The first row less the second, in bits per character, with its 95% interval."""

    bits_per_char: float
    ci_low: float
    ci_high: float

    @property
    def is_significant(self) -> bool:
        return not self.ci_low <= 0 <= self.ci_high


def compare(first: Any, second: Any) -> Difference:
    """Return the first row less the second. Each is a Series, or a DataFrame of one row.

    Both are resampled by the same blocks, so what makes a passage hard for both cancels out, and
    the interval is much narrower than the rows' own.
    """
    return compare_rows(_only_row(first), _only_row(second))


def compare_rows(first: Row, second: Row) -> Difference:
    costs, other = _block_costs(first), _block_costs(second)
    if first.text_sha256 != second.text_sha256:
        raise EntrolabError("These rows measure different texts, so they cannot be paired.")
    # The blocks are the same, except that those of record format 1 ignore the documents' edges.
    edges, other_edges = (np.cumsum([0, *c.sizes.n_bytes]) for c in (costs, other))
    other_bits = np.diff(np.interp(edges, other_edges, np.cumsum([0, *other.bits])))
    differences, n_chars = costs.bits - other_bits, np.array(costs.sizes.n_chars)
    if (interval := rate_interval(differences, n_chars, least=-math.inf)) is None:
        raise EntrolabError("The text is too short for an interval.")
    return Difference(float(differences.sum() / n_chars.sum()), *interval)


def _only_row(results: Any) -> Row:
    if len(rows := typed_rows(results)) != 1:
        raise EntrolabError(f"compare takes one row on each side, and was given {len(rows)}.")
    return rows[0]


def _block_costs(row: Row) -> BlockCosts:
    if (costs := row.block_costs) is None:
        raise EntrolabError(
            f"The {row.estimator} row has no costs by block. Only finished code lengths have them."
        )
    return costs
