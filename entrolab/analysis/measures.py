"""A row's figure in any measure, such as bits per byte or word perplexity, with its interval."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from entrolab.analysis.conversions import perplexity
from entrolab.analysis.intervals import rate_interval
from entrolab.errors import require_choice
from entrolab.records.frame import typed_rows
from entrolab.records.rows import Row

if TYPE_CHECKING:
    import pandas as pd

RATES = {"bits_per_byte": "n_bytes", "bits_per_char": "n_chars", "bits_per_word": "n_words"}
MEASURES = {**RATES, "word_perplexity": "n_words", "bits": "n_chars"}
"""Those that rise with a text's bits, each with the size by which its blocks are weighted."""
NAMES = {
    "bits_per_byte": "bits per byte",
    "bits_per_char": "bits per character",
    "bits_per_word": "bits per word",
    "bits": "total bits",
}


class Figure(NamedTuple):
    value: float
    interval: tuple[float, float] | None = None


def name_of(measure: str) -> str:
    return NAMES.get(measure, measure.replace("_", " "))


def figure_of(row: Row, measure: str) -> Figure | None:
    """Return the row's value in any numeric column. Only the `MEASURES` have an interval."""
    if not isinstance(value := row.get(measure), int | float):
        return None
    if measure not in MEASURES or row.ci_low is None or row.ci_high is None or not row.n_chars:
        return Figure(value)
    size = row.get(MEASURES[measure])
    ends = row.ci_low * row.n_chars / size, row.ci_high * row.n_chars / size
    if size != row.n_chars and (costs := row.block_costs):
        sizes = np.array(getattr(costs.sizes, MEASURES[measure]))
        ends = rate_interval(np.array(costs.bits), sizes) or ends
    low, high = (from_rate(end, measure, size) for end in ends)
    return Figure(value, (low, high))


def from_rate(rate: float, measure: str, size: int) -> float:
    return (
        perplexity(rate)
        if measure == "word_perplexity"
        else rate * size
        if measure == "bits"
        else rate
    )


def intervals(results: "pd.DataFrame", value: str = "bits_per_byte") -> "pd.DataFrame":
    """Return `ci_low` and `ci_high` for each row, in this measure instead of bits per character."""
    import pandas as pd

    require_choice("value", value, MEASURES)
    figures = (figure_of(row, value) for row in typed_rows(results))
    ends = [(figure and figure.interval) or (None, None) for figure in figures]
    return pd.DataFrame(ends, results.index, ["ci_low", "ci_high"], dtype=float)
