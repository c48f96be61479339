"""The contract between the core and an estimator."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, get_args, runtime_checkable

import numpy as np

from entrolab.arrays import Floats, Ints
from entrolab.corpora import Corpus, CountTable
from entrolab.corpora.text import Text
from entrolab.errors import require_choice
from entrolab.runtime.context import Context as Context

Kind = Literal[
    "in_sample",
    "held_out",
    "online",
    "cross_validated",
    "pretrained",
    "emulated",
    "pseudo",
    "human",
    "extrapolated",
    "published",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
BOUNDS: tuple[Kind, ...] = ("held_out", "online")

SPEED_ONLY = {"speed_only": True}
"""Field metadata for a setting that cannot change the number, and so is not in the signature."""
SELECTS_ROWS = {"selects_rows": True}
"""Field metadata for a setting that the rows' own `order` or `model` shows, or that changes no
row. Tables give it no column."""
SETS_CONTEXT = {"sets_context": True}
"""Field metadata for a setting that varies along a curve against context length."""
FOLDS = {"folds": True}
"""Field metadata for `folds`: in how many parts a whole text is cross-validated, instead of 5."""


class Shard(NamedTuple):
    """Part `number`, from 0, of a job that is split into `total` parts."""

    number: int
    total: int


MAX_SHARDS = 10_000


@dataclass(frozen=True)
class Identity:
    """What determines an estimator's numbers, beside its class, its fields and the text."""

    name: str
    revision: int = 1
    """Raised whenever the same settings would give another number."""
    learns_from: tuple[str, ...] = ()
    """The splits that it is fitted to."""
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    """The commit or digest of each outside file that it reads, such as a model."""
    _: KW_ONLY
    resolved: Mapping[str, Any] = field(default_factory=dict)
    """Values that the signature takes in place of the fields', such as those of a preset. None
    takes a field out of it."""
    locations: Mapping[str, Path] = field(default_factory=dict)
    """Where the settings that name a local file or folder point."""
    shard: Shard | None = None
    """Given by an estimator whose settings `shard` and `shards` choose a part of the job."""
    keeps_spans: bool = True
    """Whether scoring is dear enough for the store to keep the spans."""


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
    columns: Mapping[str, Floats] = field(default_factory=dict)
    """Further values for each span, which `surprisal` shows beside its bits."""

    def __post_init__(self) -> None:
        if self.ends.shape != self.bits.shape or self.bits.dtype != np.float64:
            raise ValueError("Spans need one float64 cost for each end offset.")
        is_sorted = len(self.ends) and self.ends[0] >= 0 and (self.ends[:-1] <= self.ends[1:]).all()
        if not is_sorted or self.ends[-1] != len(self.text):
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
    """Diagnostics, each of which becomes a column. The core reads none of them."""
    by_context: Floats | None = None
    """For bins of context length within one pass: rows of (units, Σ context, Σ bits)."""
    interval: tuple[float, float] | None = None
    """95%, in bits a character, for a total that has one. Spans bring their own."""
    files: tuple[Path, ...] = ()
    """What the estimator wrote. A job is run again if one of them has gone."""
    _: KW_ONLY
    document_bits: Floats | None = None
    """The cost of each document, for a total that is their sum."""
    context_units: float | None = None
    """The mean number of units that a prediction was conditioned on."""
    undersampled: bool | None = None
    """Whether the sample is too small for the statistic, which is then too low."""
    train_overlap: float | None = None
    """The share of the scored text that occurs verbatim in the training text."""
    is_partial: bool = False
    """Whether the total is of only some of the text's units, so that it has no rate by the byte."""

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


class Estimator(Protocol):
    """A frozen dataclass whose fields are its settings. The Protocols below are optional."""

    @property
    def split(self) -> str:
        """The text that it measures. For `auto` the job chooses one, and sets this to it."""

    def identify(self, corpus: Corpus) -> Identity:
        """Return its identity cheaply, since that decides whether a job is skipped."""

    def estimate(self, corpus: Corpus, context: Context) -> Iterable[Estimate]: ...


@runtime_checkable
class Threaded(Protocol):
    @property
    def threads(self) -> int | None:
        """The number of threads to use, in place of the job's share of the cores."""


@runtime_checkable
class SingleFit(Protocol):
    @property
    def is_fitted_once(self) -> bool:
        """Whether `auto` is the 90/5/5 cut, since fitting is dear or its model is to be kept."""


@runtime_checkable
class SpanEstimator(Protocol):
    def spans(self, corpus: Corpus, context: Context) -> Iterable[Estimate]:
        """Yield the spans for `surprisal`, where those of `estimate` are missing or coarser."""


@runtime_checkable
class WordSpanEstimator(Protocol):
    def word_spans(self, corpus: Corpus, context: Context) -> Iterable[Estimate]:
        """Yield subword spans in which a word's last token pays for the boundary after it."""


@runtime_checkable
class ChatEstimator(Protocol):
    @property
    def reads_chats(self) -> bool:
        """Whether it renders a text's `turns` itself. The core handles plain prompts."""


@runtime_checkable
class CountEstimator(Protocol):
    """An estimator that can measure a table of counts, which has no running text."""

    def identify(self, corpus: Corpus | CountTable) -> Identity: ...

    def estimate_counts(self, table: CountTable, context: Context) -> Iterable[Estimate]: ...


class TableColumn(NamedTuple):
    """A diagnostic that tables show. Without `decimals` it is shown as text."""

    detail: str
    header: str
    decimals: int | None = None


@runtime_checkable
class HasTableColumns(Protocol):
    def table_columns(self) -> Sequence[TableColumn]: ...


@runtime_checkable
class HasTableNotes(Protocol):
    def table_notes(self, estimate: Estimate) -> Sequence[str]:
        """Return the sentences to print under a table that holds this estimate."""
