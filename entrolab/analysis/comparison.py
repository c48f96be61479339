"""The paired difference between two rows on the same text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from entrolab.analysis.intervals import rate_interval
from entrolab.analysis.measures import RATES, name_of
from entrolab.errors import EntrolabError, require_choice
from entrolab.records.frame import typed_rows
from entrolab.records.rows import BlockCosts, Row


@dataclass(frozen=True)
class Difference:
    """The first row less the second. The 95% interval is that of the rate named in `value`."""

    bits_per_char: float
    ci_low: float
    ci_high: float
    bits_per_byte: float
    bits_per_word: float | None
    value: str

    @property
    def is_significant(self) -> bool:
        return not self.ci_low <= 0 <= self.ci_high


def compare(first: Any, second: Any, value: str = "bits_per_char") -> Difference:
    """Return the first row less the second. Each is a Series, or a DataFrame of one row.

    Both are cut into the same blocks, so what makes a passage hard for both cancels out, and
    the interval is much narrower than the rows' own.
    """
    return compare_rows(_only_row(first), _only_row(second), value)


def compare_rows(first: Row, second: Row, value: str) -> Difference:
    require_choice("value", value, RATES)
    costs, other = _block_costs(first), _block_costs(second)
    if first.text_sha256 != second.text_sha256:
        raise EntrolabError("These rows measure different texts, so they cannot be paired.")
    if first.get(value) is None:
        raise EntrolabError(f"This text has no {name_of(value)}.")
    # The blocks are the same, except that those of record format 1 ignore the documents' edges.
    edges, other_edges = (np.cumsum([0, *c.sizes.n_bytes]) for c in (costs, other))
    other_bits = np.diff(np.interp(edges, other_edges, np.cumsum([0, *other.bits])))
    differences, sizes = costs.bits - other_bits, np.array(getattr(costs.sizes, RATES[value]))
    if (interval := rate_interval(differences, sizes, least=-math.inf)) is None:
        raise EntrolabError("The text is too short for an interval.")
    rates = {
        name: float(differences.sum()) / max(1, first.get(size)) for name, size in RATES.items()
    }
    by_word = None if first.bits_per_word is None else rates["bits_per_word"]
    return Difference(rates["bits_per_char"], *interval, rates["bits_per_byte"], by_word, value)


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
