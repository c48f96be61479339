"""The paired difference between two rows on the same text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from entrolab.analysis.intervals import rate_interval
from entrolab.arrays import Floats, Ints
from entrolab.errors import EntrolabError
from entrolab.rows import record_of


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
    """Each is one row of results, as a Series or a DataFrame.

    Both are resampled by the same blocks, so what makes a passage hard for both cancels out, and
    the interval is much narrower than the rows' own.
    """
    rows = _one(first), _one(second)
    (bits, n_chars), (other_bits, _) = map(_blocks, rows)
    if rows[0]["text_sha256"] != rows[1]["text_sha256"]:
        raise EntrolabError("These rows measure different texts, so they cannot be paired.")
    low, high = rate_interval(bits - other_bits, n_chars, least=-math.inf)
    if low is None or high is None:
        raise EntrolabError("The text is too short for an interval.")
    return Difference(float((bits - other_bits).sum() / n_chars.sum()), low, high)


def _one(rows: Any) -> Any:
    if getattr(rows, "ndim", 1) == 1:
        return rows
    if len(rows) != 1:
        raise EntrolabError(f"compare takes one row on each side, and was given {len(rows)}.")
    return rows.iloc[0]


def _blocks(row: Any) -> tuple[Floats, Ints]:
    record = record_of(row)
    for estimate in record["estimates"] if record.get("status") == "ok" else ():
        if estimate["block_bits"] and math.isclose(estimate["bits"], row["bits"], rel_tol=1e-12):
            return np.array(estimate["block_bits"]), np.array(record["blocks"]["n_chars"])
    raise EntrolabError(
        f"The {row['estimator']} row has no costs by block. Only finished code lengths have them."
    )
