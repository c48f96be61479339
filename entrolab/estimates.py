"""What an estimator returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.corpora.text import Text
from entrolab.errors import require_choice

Kind = Literal[
    "in_sample",
    "held_out",
    "online",
    "pretrained",
    "emulated",
    "pseudo",
    "human",
    "extrapolated",
    "published",
]
KINDS: tuple[str, ...] = get_args(Kind)


@dataclass(frozen=True, eq=False)
class Spans:
    """The cost of every byte of a text, exactly once.

    Span i runs from `ends[i - 1]` (or 0) to `ends[i]` and costs `bits[i]`, side bits included.
    A span may be empty, as is the end marker of a last line that has no line break.
    """

    text: Text
    ends: Ints
    bits: Floats
    side_bits: Floats | None = None
    """The share of each span's bits that pays for what the model's own units leave out."""

    def __post_init__(self) -> None:
        if self.ends.shape != self.bits.shape or self.bits.dtype != np.float64:
            raise ValueError("Spans need one float64 cost for each end offset.")
        widths = np.diff(self.ends, prepend=0)
        if not len(widths) or widths.min() < 0 or self.ends[-1] != len(self.text):
            raise ValueError("The spans do not tile the text.")
        edges = self.text.edges[1:]
        if (self.ends[np.searchsorted(self.ends, edges)] != edges).any():
            raise ValueError("A span crosses the edge of a document.")
        if not np.isfinite(self.bits).all() or self.bits.min() < -1e-6:
            raise ValueError("A span's cost is negative, infinite or not a number.")


@dataclass(frozen=True, eq=False)
class Estimate:
    """One row of the results. Give a code length as `spans`, and anything else as `total_bits`."""

    kind: Kind
    unit: str
    n_units: int
    spans: Spans | None = None
    total_bits: float | None = None
    order: int | None = None
    model: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """Diagnostics, each of which becomes a column."""
    by_context: Floats | None = None
    """For bins of context length within one pass: rows of (units, Σ context, Σ bits)."""
    interval: tuple[float, float] | None = None
    """95%, in bits a character, for a total that has one. Spans bring their own."""
    files: tuple[Path, ...] = ()
    """What the estimator wrote. A job is run again if one of them has gone."""

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, KINDS)
        if (self.spans is None) == (self.total_bits is None):
            raise ValueError("An estimate takes either spans or total_bits.")

    @property
    def bits(self) -> float | None:
        return self.total_bits if self.spans is None else float(self.spans.bits.sum())

    @property
    def side_bits(self) -> float:
        if self.spans is None or self.spans.side_bits is None:
            return 0.0
        return float(self.spans.side_bits.sum())
